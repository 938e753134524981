"""Makes every request to tenants' URLs, and connects only where the operator allows."""

from engine.outbound.addresses import AllowList, origin_of
from engine.outbound.client import Outbound, Response
from engine.outbound.errors import OutboundError

__all__ = ["AllowList", "Outbound", "OutboundError", "Response", "origin_of"]
