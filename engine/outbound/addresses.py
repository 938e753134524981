"""Decides which addresses tenants' URLs may reach. Nothing here touches the network."""

from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import Self
from urllib.parse import urlsplit

Address = IPv4Address | IPv6Address

# Listed by hand: `is_private` and `is_global` each miss some, and differ between Python releases.
_NOT_PUBLIC = tuple(
    map(
        ip_network,
        (
            "0.0.0.0/8",  # This host
            "10.0.0.0/8",
            "100.64.0.0/10",  # Carrier NAT
            "127.0.0.0/8",
            "168.63.129.16/32",  # Azure's host agent
            "169.254.0.0/16",  # Link-local, with most clouds' metadata
            "172.16.0.0/12",
            "192.0.0.0/24",
            "192.0.2.0/24",
            "192.88.99.0/24",
            "192.168.0.0/16",
            "198.18.0.0/15",
            "198.51.100.0/24",
            "203.0.113.0/24",
            "224.0.0.0/3",  # Multicast, reserved and broadcast
            "2001::/23",  # Protocol assignments, with Teredo tunnels
            "2001:db8::/32",
            "2002::/16",  # 6to4 tunnels
            "3fff::/20",
        ),
    )
)
_GLOBAL_UNICAST = IPv6Network("2000::/3")
_CARRY_IPV4 = (IPv6Network("::ffff:0:0/96"), IPv6Network("64:ff9b::/96"))


def _destination(address: str) -> Address:
    """Parse an address. An IPv4 address written inside an IPv6 one is returned as IPv4."""
    parsed = ip_address(address)
    if any(parsed in network for network in _CARRY_IPV4):
        return IPv4Address(parsed.packed[-4:])
    return parsed


def is_public(address: str) -> bool:
    destination = _destination(address)
    if destination.version == 6 and destination not in _GLOBAL_UNICAST:
        return False
    return not any(destination in network for network in _NOT_PUBLIC)


def origin_of(url: str) -> str:
    """Return a URL's origin in lower case and with its port, such as `https://host:443`."""
    parts = urlsplit(url)
    host = parts.hostname or ""
    port = parts.port or (443 if parts.scheme == "https" else 80)
    return f"{parts.scheme}://{f'[{host}]' if ':' in host else host}:{port}"


@dataclass(frozen=True)
class AllowList:
    """What the operator lets tenants reach besides the public internet."""

    networks: tuple[IPv4Network | IPv6Network, ...] = ()
    pairs: frozenset[tuple[str, int]] = frozenset()

    @classmethod
    def parse(cls, setting: str) -> Self:
        networks, pairs = [], set()
        for entry in filter(None, map(str.strip, setting.split(","))):
            try:
                networks.append(ip_network(entry, strict=False))
            except ValueError:
                pairs.add(_pair(entry))
        return cls(tuple(networks), frozenset(pairs))

    def names(self, host: str, port: int) -> bool:
        """Say whether this host is allowed by name, whatever address the name resolves to."""
        return (host.lower().rstrip("."), port) in self.pairs

    def permits(self, address: str, port: int) -> bool:
        destination = _destination(address)
        return (
            any(destination in network for network in self.networks)
            or self.names(str(destination), port)
            or is_public(address)
        )


def _pair(entry: str) -> tuple[str, int]:
    try:
        parts = urlsplit(f"//{entry}")
        host, port = parts.hostname, parts.port
        if host and port and parts.netloc == entry and not set(entry) & set("@* "):
            return (str(_destination(host)) if ":" in host else host.rstrip("."), port)
    except ValueError:
        pass
    raise ValueError(
        f'GREENROOM_ALLOW_OUTBOUND: "{entry}" is neither a network, such as 10.0.0.0/8, '
        "nor a host with a port, such as models.internal:8000."
    )
