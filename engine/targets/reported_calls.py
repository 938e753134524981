"""Logs the tool calls that an agent says it has made."""

from typing import Any

from pydantic import AliasChoices, AliasPath, BaseModel, Field, TypeAdapter, ValidationError

from engine.errors import RunError
from engine.logs.run_log import Turn
from engine.logs.steps import ModelCall, ToolCall
from engine.messages import read_arguments
from engine.wording import quote

_ARGUMENT_KEYS = ("arguments", "args", "input", "inputs", "parameters", "params", "tool_input")
_RESULT_KEYS = ("result", "output", "response", "observation")
_KNOWN_KEYS = frozenset({*_ARGUMENT_KEYS, *_RESULT_KEYS, "function", "metadata"})
_FAILED_STATUSES = ("error", "errored", "failed", "failure")


class _Reported(BaseModel, extra="allow"):
    """Reads a call under our names, or under those that agents' own APIs often use."""

    name: str = Field(
        min_length=1, validation_alias=AliasChoices("name", "tool", AliasPath("function", "name"))
    )
    arguments: Any = Field(
        None, validation_alias=AliasChoices(*_ARGUMENT_KEYS, AliasPath("function", "arguments"))
    )
    result: Any = Field(None, validation_alias=AliasChoices(*_RESULT_KEYS))
    error: str | bool | None = None
    stubbed: bool = False
    sandboxed: bool = False

    @property
    def failure(self) -> str | None:
        """Return why the call failed. Many APIs write an empty `error` for a call that worked."""
        if isinstance(self.error, str) and self.error:
            return self.error
        others = self.model_extra or {}
        has_failed = (
            self.error is True
            or any(others.get(key) is True for key in ("is_error", "isError"))
            or any(others.get(key) is False for key in ("ok", "success"))
            or str(others.get("status")).lower() in _FAILED_STATUSES
        )
        return "The agent reported that the call failed." if has_failed else None

    def read_arguments(self) -> Any:
        """Return the arguments. Unread ones raise `RunError`, since a ban on them would pass."""
        given, call = self.arguments, f"The agent's report of its call to {quote(self.name)}"
        if given is None:
            for key, value in (self.model_extra or {}).items():
                if isinstance(value, dict) and value and key not in _KNOWN_KEYS:
                    raise RunError(
                        f'{call} has no "arguments", and {quote(key)} may hold them. '
                        'Report them as "arguments", with {} for none.'
                    )
            return {}
        arguments = read_arguments(given) if isinstance(given, str) else given
        if isinstance(arguments, str) and arguments.lstrip()[:1] == "{" and not self.failure:
            raise RunError(f"{call} has arguments that are not valid JSON: {quote(arguments)}")
        return arguments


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
            arguments=each.read_arguments(),
            status="ok" if each.failure is None else "error",
            mode="stubbed" if each.stubbed else "sandbox" if each.sandboxed else "reported",
            result=each.result,
            error=each.failure,
        )
        for number, each in enumerate(reported, start=len(turn.steps))
    )
