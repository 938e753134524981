"""The one way out to tenants' URLs. It connects only where the operator allows."""

from engine.outbound.addresses import AllowList, origin_of
from engine.outbound.client import Outbound, OutboundError, Response

__all__ = ["AllowList", "Outbound", "OutboundError", "Response", "origin_of"]
