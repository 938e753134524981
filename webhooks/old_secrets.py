"""Lets each replaced secret sign for a day of its own, however many are replaced meanwhile.

If the answer that held a new secret was lost, the receiver still has the one from before it.
"""

from contextlib import suppress
from datetime import timedelta

import orjson
from django.utils import timezone

from engine.errors import RunError
from webhooks import limits
from webhooks.models import Webhook
from workspaces.encryption import seal, unseal
from workspaces.errors import Conflict

_SIGNS_FOR = timedelta(hours=24)


def old_secrets(webhook: Webhook) -> dict[str, float]:
    """Map each replaced secret that still signs to the Unix time at which it stops."""
    if not webhook.sealed_old_secret:
        return {}
    try:
        stored = orjson.loads(unseal(webhook.sealed_old_secret))
    except RunError:  # The key that sealed them was lost.
        return {}
    now = timezone.now().timestamp()
    return {secret: until for secret, until in stored.items() if until > now}


def retire_secret(webhook: Webhook) -> None:
    """Add the present secret to the old ones. The caller sets a new one, and saves."""
    kept = old_secrets(webhook)
    if len(kept) >= limits.OLD_SECRETS:
        message = f"A secret can be replaced {limits.OLD_SECRETS} times in 24 hours at most."
        raise Conflict(message, "too_many")
    webhook.old_secret_until = until = timezone.now() + _SIGNS_FOR
    with suppress(RunError):  # It may be replaced because it cannot be decrypted.
        kept[unseal(webhook.sealed_secret)] = until.timestamp()
    webhook.sealed_old_secret = seal(orjson.dumps(kept).decode())
