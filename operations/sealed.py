"""Checks and re-encrypts every encrypted value, which is in a column `sealed_…` or a
second factor."""

from collections.abc import Iterator
from uuid import UUID

from allauth.mfa.models import Authenticator
from django.db import transaction

from engine.errors import RunError
from workspaces.db.locks import owned_models
from workspaces.encryption import seal, unseal
from workspaces.models import Owned

_FACTOR_SECRETS = {Authenticator.Type.TOTP: "secret", Authenticator.Type.RECOVERY_CODES: "seed"}


def _sealed_values() -> Iterator[tuple[type[Owned], str, UUID, str]]:
    for model in owned_models():
        for column in [f.name for f in model._meta.fields if f.name.startswith("sealed_")]:
            for row_id, value in model.everywhere.exclude(**{column: ""}).values_list("id", column):
                yield model, column, row_id, value


def count_unreadable() -> int:
    unreadable = 0
    factors = [each.data[_FACTOR_SECRETS[each.type]] for each in Authenticator.objects.all()]
    for value in [*factors, *(value for *_, value in _sealed_values())]:
        try:
            unseal(value)
        except RunError:
            unreadable += 1
    return unreadable


def reseal() -> int:
    """Encrypt everything anew with the first key. A value that was saved meanwhile is left."""
    return _reseal_factors() + sum(
        model.everywhere.filter(id=row_id, **{column: value}).update(
            **{column: seal(unseal(value))}
        )
        for model, column, row_id, value in _sealed_values()
    )


def _reseal_factors() -> int:
    """Lock each row, so that a recovery code that is used meanwhile stays used."""
    resealed = 0
    for row_id in list(Authenticator.objects.values_list("id", flat=True)):
        with transaction.atomic():
            for factor in Authenticator.objects.select_for_update().filter(id=row_id):
                name = _FACTOR_SECRETS[factor.type]
                factor.data[name] = seal(unseal(factor.data[name]))
                factor.save(update_fields=["data"])
                resealed += 1
    return resealed
