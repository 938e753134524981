"""Picks the connector for an object. A framework is imported only if the object is one of its."""

import functools
import inspect
from importlib import import_module
from typing import Any

from greenroom.agents import AgentWithOptions
from greenroom.agents.connectors.base import Connector, Unsupported
from greenroom.errors import UsageError

# This maps a framework's package to the module with its `CONNECTOR`, and the client's extra.
CONNECTORS = {
    "pydantic_ai": ("pydantic_ai", "pydantic-ai"),
    "langgraph": ("langgraph", "langgraph"),
    "langchain_core": ("langchain", "langchain"),
    "agent_framework": ("agent_framework", "agent-framework"),
    "google.adk": ("google_adk", "google-adk"),
    "agents": ("openai_agents", "openai-agents"),
}

_SUPPORTED = (
    "Pass a function, or an agent of PydanticAI, LangChain, LangGraph, Microsoft Agent Framework, "
    "Google ADK or the OpenAI Agents SDK. Anything else can be wrapped in a function from messages "
    "to a text."
)


def connector_for(found: Any, name: str) -> Connector:
    agent, options = (
        (found.agent, found.options) if isinstance(found, AgentWithOptions) else (found, {})
    )
    try:
        connector: Connector = _connector_class(agent)(agent, options)
    except Unsupported as error:
        kind = agent if isinstance(agent, type) else type(agent)
        article = "the class" if kind is agent else "a"
        what = f"{kind.__module__}.{kind.__qualname__}".removeprefix("builtins.")
        raise UsageError(f"{name} is {article} {what}, which cannot be played. {error}") from None
    return connector


def _connector_class(agent: Any) -> Any:
    if inspect.isroutine(agent) or isinstance(agent, functools.partial):
        return import_module(f"{__name__}.function").CONNECTOR
    ancestry = [f"{kind.__module__}." for kind in type(agent).__mro__]
    for package, (module, extra) in CONNECTORS.items():
        if package == "agents" and "agents.agent." not in ancestry:
            continue  # Many projects have a package of their own with this name.
        if any(ancestor.startswith(f"{package}.") for ancestor in ancestry):
            try:
                return import_module(f"{__name__}.{module}").CONNECTOR
            except ImportError as error:
                raise Unsupported(
                    f"Its connector needs a newer {package}. "
                    f"Install the client with its extra [{extra}]. ({error})"
                ) from None
    raise Unsupported(_SUPPORTED)
