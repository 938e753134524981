"""Reads the operator's proxy setting, and decides what the proxy is asked to connect to."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import unquote, urlsplit

from engine.outbound import addresses
from engine.outbound.addresses import AllowList


@dataclass(frozen=True)
class Proxy:
    host: str
    port: int
    authorization: str | None = field(default=None, repr=False)

    @classmethod
    def parse(cls, setting: str) -> Self | None:
        if not setting.strip():
            return None
        try:
            parts = urlsplit(setting.strip())
            if parts.scheme == "http" and parts.hostname and parts.path in ("", "/"):
                login = unquote(f"{parts.username}:{parts.password or ''}").encode()
                basic = f"Basic {b64encode(login).decode()}" if parts.username else None
                return cls(parts.hostname, parts.port or 80, basic)
        except ValueError:
            pass
        # The setting may hold a password, so it is not quoted.
        raise ValueError(
            "It must be of the form http://HOST:PORT or http://USER:PASSWORD@HOST:PORT."
        )


def tunnel_targets(allowed: AllowList, host: str, port: int, resolved: Sequence[str]) -> list[str]:
    """List what the proxy may connect to for this host. With none, the proxy is not used.

    The proxy gets public addresses and not the name, which it might resolve to a private one.
    Only a name that the operator allows is passed on. The operator's own networks are reached
    directly.
    """
    public = [each for each in dict.fromkeys(resolved) if addresses.is_public(each)]
    if allowed.names(host, port):
        return [host] if public or not resolved else []
    return sorted(public, key=lambda address: ":" in address)
