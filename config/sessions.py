"""Encrypts sessions, which Django only signs.

For a while a session holds what opens an account: a second factor's key before its first code, and
the token of an invitation or of a link. The secret key seals it, since a new one ends every session
anyway, whereas rotating the encryption keys must end none.
"""

from typing import Any

from django.core.signing import JSONSerializer
from django.utils.crypto import salted_hmac

from workspaces.encryption import seal_under, unseal_under


class SealedSerializer(JSONSerializer):
    def dumps(self, obj: Any) -> bytes:
        return seal_under(_key(), super().dumps(obj))

    def loads(self, data: bytes) -> Any:
        return super().loads(unseal_under(_key(), data))


def _key() -> bytes:
    return salted_hmac("greenroom.sessions", "", algorithm="sha256").digest()
