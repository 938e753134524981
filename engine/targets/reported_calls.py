"""Logs the tool calls that an agent says it has made."""

from typing import Any

from pydantic import AliasChoices, AliasPath, BaseModel, Field, TypeAdapter, ValidationError

from engine.errors import RunError
from engine.logs.run_log import Turn
from engine.logs.steps import ModelCall, ToolCall
from engine.messages import read_arguments


class _Reported(BaseModel):
    """Reads a call under our names, or under those that agents' own APIs often use."""

    name: str = Field(
        min_length=1, validation_alias=AliasChoices("name", "tool", AliasPath("function", "name"))
    )
    arguments: Any = Field(
        None,
        validation_alias=AliasChoices(
            "arguments", "args", "input", AliasPath("function", "arguments")
        ),
    )
    result: Any = Field(None, validation_alias=AliasChoices("result", "output"))
    error: str | None = None
    stubbed: bool = False
    sandboxed: bool = False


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
            mode="stubbed" if each.stubbed else "sandbox" if each.sandboxed else "reported",
            result=each.result,
            error=each.error,
        )
        for number, each in enumerate(reported, start=len(turn.steps))
    )


def _as_object(arguments: Any) -> Any:
    if isinstance(arguments, str):
        return read_arguments(arguments)
    return {} if arguments is None else arguments
