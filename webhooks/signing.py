"""Signs requests with the symmetric scheme of Standard Webhooks 1.0.0."""

import hmac
import secrets
import time
from base64 import b64decode, b64encode
from collections.abc import Sequence

_PREFIX = "whsec_"


def new_secret() -> str:
    return _PREFIX + b64encode(secrets.token_bytes(32)).decode()


def signed_headers(message_id: str, body: bytes, signing_secrets: Sequence[str]) -> dict[str, str]:
    """Return the headers of one attempt, with the present time and a signature for each secret."""
    timestamp = str(int(time.time()))
    content = f"{message_id}.{timestamp}.".encode() + body
    keys = (b64decode(secret.removeprefix(_PREFIX)) for secret in signing_secrets)
    signatures = (b64encode(hmac.digest(key, content, "sha256")).decode() for key in keys)
    return {
        "webhook-id": message_id,
        "webhook-timestamp": timestamp,
        "webhook-signature": " ".join(f"v1,{signature}" for signature in signatures),
    }
