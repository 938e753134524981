"""Logs the tool calls that an agent says it has made."""

from typing import Any

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from engine.errors import RunError
from engine.logs.run_log import Turn
from engine.logs.steps import ModelCall, ToolCall
from engine.messages import read_arguments


class _Reported(BaseModel):
    name: str = Field(min_length=1)
    arguments: Any = None
    result: Any = None
    error: str | None = None
    stubbed: bool = False


_REPORT = TypeAdapter(list[_Reported])


def log_reported_calls(turn: Turn, step: ModelCall, report: Any) -> None:
    """Add the calls to the turn. A report of None means that the calls are unknown."""
    step.calls_unreported = report is None
    try:
        reported = _REPORT.validate_python([] if report is None else report)
    except ValidationError:
        # Ignoring it would let `not_called` pass on a call that was made.
        raise RunError(
            "The agent's report of its tool calls cannot be read. "
            "It must be a list of {name, arguments, result, error}."
        ) from None
    turn.steps += (
        ToolCall(
            id=f"reported_{number}",
            tool=each.name,
            arguments=_as_object(each.arguments),
            status="ok" if each.error is None else "error",
            mode="stubbed" if each.stubbed else "reported",
            result=each.result,
            error=each.error,
        )
        for number, each in enumerate(reported, start=len(turn.steps))
    )


def _as_object(arguments: Any) -> Any:
    if isinstance(arguments, str):
        return read_arguments(arguments)
    return {} if arguments is None else arguments
