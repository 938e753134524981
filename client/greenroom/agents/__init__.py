"""Plays an assistant's turns in the user's own process. Only `with_options` is public."""

from dataclasses import dataclass
from typing import Any

__all__ = ["with_options"]


@dataclass(frozen=True)
class AgentWithOptions:
    agent: Any
    options: dict[str, Any]


def with_options(agent: Any, /, **options: Any) -> AgentWithOptions:
    """Pair an agent with keyword arguments for each of its runs, such as `deps` or `context`."""
    return AgentWithOptions(agent, options)
