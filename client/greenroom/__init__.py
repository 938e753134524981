"""Greenroom's client. The names in `__all__` are public, and the modules are not."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from greenroom.errors import ApiError, GreenroomError, NotPublished, NoVerdict, UsageError

if TYPE_CHECKING:
    from greenroom.client import Client
    from greenroom.results import ListedRun, Reply, Result, Run, Schedule, SuiteRun, Version
    from greenroom.webhooks import Delivery, Webhook

__all__ = [
    "ApiError",
    "Client",
    "Delivery",
    "GreenroomError",
    "ListedRun",
    "NoVerdict",
    "NotPublished",
    "Reply",
    "Result",
    "Run",
    "Schedule",
    "SuiteRun",
    "UsageError",
    "Version",
    "Webhook",
]


def __getattr__(name: str) -> Any:
    """Load a public name on first use, since pytest imports this package in every session."""
    if name not in __all__:
        raise AttributeError(f"module 'greenroom' has no attribute {name!r}")
    return getattr(import_module("greenroom.client"), name)
