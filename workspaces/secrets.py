"""Manages named secrets. Each is sent only to the origin that it was saved for."""

from typing import Annotated

from pydantic import AfterValidator, Field, StringConstraints

from engine.errors import Invalid
from engine.outbound.addresses import origin_of
from engine.schema.base import HttpUrl, Strict
from workspaces import audit
from workspaces.actors import Actor
from workspaces.db.locks import locked
from workspaces.encryption import seal
from workspaces.models import Secret


def _fits_a_header(value: str) -> str:
    if not (value.isascii() and value.isprintable()):
        raise ValueError("Must be one line of plain ASCII, since it is sent in a header.")
    return value


# A name is part of a URL of the API, so its characters are limited.
Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}$")]
Credential = Annotated[
    str,
    StringConstraints(strip_whitespace=True, max_length=8000),
    AfterValidator(_fits_a_header),
    Field(json_schema_extra={"writeOnly": True}),
]


class SecretSettings(Strict):
    name: Name
    origin: Annotated[HttpUrl, AfterValidator(origin_of)]
    """This is the only scheme, host and port that the value is ever sent to."""
    value: Credential | None = None


def create_secret(actor: Actor, settings: SecretSettings) -> Secret:
    with locked(actor.workspace.id):
        return _save(actor, Secret(workspace=actor.workspace), settings, "secret.created")


def update_secret(actor: Actor, name: str, changes: object) -> Secret:
    with locked(actor.workspace.id):
        secret = Secret.objects.find(actor.workspace, name=name)
        return _save(actor, secret, SecretSettings.patched(secret, changes), "secret.changed")


def delete_secret(actor: Actor, name: str) -> None:
    with locked(actor.workspace.id):
        Secret.objects.find(actor.workspace, name=name).delete()
        audit.record(actor, "secret.deleted", name)


def _save(actor: Actor, secret: Secret, settings: SecretSettings, action: str) -> Secret:
    if Secret.objects.of(actor.workspace).filter(name=settings.name).exclude(id=secret.id).exists():
        raise Invalid.at("name", "Another secret has this name.", "unique")
    if settings.value:
        secret.sealed_value = seal(settings.value)
    elif settings.origin != secret.origin or settings.value == "":
        raise Invalid.at("value", "Required for a new secret, and for a new origin.", "required")
    secret.name, secret.origin = settings.name, settings.origin
    secret.save()
    audit.record(actor, action, secret.name, origin=secret.origin)
    return secret
