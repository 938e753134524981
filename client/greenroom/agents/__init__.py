"""Runs a user's agent, sandbox and checks in their process. `__all__` lists the public names."""

from dataclasses import dataclass
from typing import Any

from greenroom.agents.marked_tools import tool
from greenroom.agents.sandbox import ToolError

__all__ = ["ToolError", "tool", "with_options"]


@dataclass(frozen=True)
class AgentWithOptions:
    agent: Any
    options: dict[str, Any]


def with_options(agent: Any, /, **options: Any) -> AgentWithOptions:
    """Pair an agent with keyword arguments for each of its runs, such as `deps` or `context`."""
    return AgentWithOptions(agent, options)
