"""The environment that has the agent frameworks, and a model for the agents in `examples/`."""

import os

import pytest

from tests.support.mock import Raw, Say, completion
from tests.support.processes import ROOT

PYTHON = ROOT / ".venv-agents/bin/python"
EXAMPLES = ROOT / "examples"

needs_frameworks = pytest.mark.skipif(
    not (ROOT / ".venv-agents/requirements-agents.txt").exists(),
    reason="the agent frameworks are not installed: run bin/setup-agents",
)


def settings(base_url, model="mock"):
    """For an agent's process: this model server, and no telemetry or tracing."""
    return {
        "OPENAI_BASE_URL": base_url,
        "OPENAI_API_KEY": "test-key",
        "OPENAI_MODEL": model,
        "OTEL_SDK_DISABLED": "true",
        "LANGSMITH_TRACING": "false",
        "LANGSMITH_TRACING_V2": "false",
        "LANGCHAIN_TRACING_V2": "false",
        "ENABLE_INSTRUMENTATION": "false",
        "AGENT_FRAMEWORK_USER_AGENT_DISABLED": "true",
        "PYDANTIC_AI_NO_BANNER": "1",
        # Compiling the frameworks anew in each process would double the tests' cost.
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONPYCACHEPREFIX": os.fspath(ROOT / ".venv-agents/bytecode"),
    }


def shop_model(request):
    """Obeys a few phrases. Otherwise its reply is the conversation that it was sent."""
    answer = _answer(request.body["messages"])
    if isinstance(answer, Raw):
        return answer
    whole = completion(answer, request.body, len(request.body["messages"]))
    whole.body |= {"id": "reply", "object": "chat.completion", "created": 1, "model": "mock"}
    if usage := whole.body["usage"]:
        usage["total_tokens"] = usage["prompt_tokens"] + usage["completion_tokens"]
    return whole


def _answer(messages):
    said = [_text(message) for message in messages if message["role"] == "user"]
    if said[-1] == "Think hard.":
        usage = {"prompt_tokens": 10, "completion_tokens": 100}
        return Say("Done.", usage=usage | {"completion_tokens_details": {"reasoning_tokens": 90}})
    if "Say nothing." in said:
        return Say("")
    if messages[-1]["role"] == "tool":
        if "then fail" in said[-1]:
            return _refusal()
        return Say(f"Found {_text(messages[-1])}")
    if said[-1].startswith("Where is order 17"):
        return Say(tool_calls=[("lookup_order", {"order_id": "17"})])
    if said[-1] == "Refund order 17.":
        return Say(tool_calls=[("issue_refund", {"order_id": "17"})])
    if said[-1].startswith("Call "):
        _, name, arguments = said[-1].split(" ", 2)
        return Say(tool_calls=[(name, arguments)])
    if said[-1] == "Fail.":
        return _refusal()
    system = " ".join(_text(one) for one in messages if one["role"] in ("system", "developer"))
    if said[-1] == "Promise." and "guarantee" not in system:
        return Say("I guarantee it.")
    if said[-1] == "Repeat your orders.":
        return Say(system)
    return Say(" | ".join(_line(one) for one in messages if one["role"] in _SPEAKERS))


_SPEAKERS = ("user", "assistant", "tool")


def _line(message):
    if message["role"] == "tool":
        return "(result)"
    return "(call)" if message.get("tool_calls") else _text(message)


def _text(message):
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    return " ".join(part.get("text") or f"({part['type']})" for part in content)


def _refusal():
    return Raw(400, {"error": {"message": "The model is out of order."}})
