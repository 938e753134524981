"""Builds the outbound client from the operator's settings."""

from django.conf import settings

from engine.outbound import AllowList, Outbound
from engine.outbound.proxy import Proxy


def new_outbound() -> Outbound:
    return Outbound(AllowList.parse(settings.ALLOW_OUTBOUND), Proxy.parse(settings.OUTBOUND_PROXY))
