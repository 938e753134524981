"""Encrypts (seals) and decrypts (unseals) stored secrets. No other module does."""

from base64 import urlsafe_b64encode
from functools import cache

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings

from engine.errors import RunError


@cache
def _keys() -> MultiFernet:
    return MultiFernet([Fernet(key.strip()) for key in settings.ENCRYPTION_KEYS])


def seal(value: str) -> str:
    return _keys().encrypt(value.encode()).decode()


def unseal(sealed: str) -> str:
    try:
        return _keys().decrypt(sealed).decode()
    except InvalidToken:
        raise RunError(
            "A stored key or secret cannot be decrypted. Save it again, or ask the operator to "
            "give every process the same GREENROOM_ENCRYPTION_KEYS."
        ) from None


def seal_under(secret: bytes, value: bytes) -> bytes:
    """Seal a value under 32 bytes of the caller's, without which the server cannot open it."""
    return Fernet(urlsafe_b64encode(secret)).encrypt(value)


def unseal_under(secret: bytes, sealed: bytes) -> bytes:
    return Fernet(urlsafe_b64encode(secret)).decrypt(sealed)
