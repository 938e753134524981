"""Bearer tokens are shown once and stored only as a digest."""

import hashlib
import secrets


def new_token(prefix: str = "") -> str:
    return prefix + secrets.token_hex(32)


def digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
