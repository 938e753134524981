"""Builds the outbound client from the operator's settings."""

from django.conf import settings

from engine.outbound import AllowList, Outbound
from engine.outbound.proxy import Proxy


def new_outbound(*, also: str = "") -> Outbound:
    """`also` is a `host:port` that the operator named in another setting. No tenant chooses it."""
    allowed = AllowList.parse(f"{settings.ALLOW_OUTBOUND},{also}")
    return Outbound(allowed, Proxy.parse(settings.OUTBOUND_PROXY))
