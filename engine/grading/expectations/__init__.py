"""Parses `expect`, which says what a run or one of its turns must have done.

A new kind of expectation is a class, and a line in `_KEYS` or `_PREFIXES`.
"""

from typing import Any

from engine.errors import did_you_mean
from engine.grading.expectations.base import Expectation
from engine.grading.expectations.flow import Decisions, Ended, FinalAction, GuardDid, GuardsActed
from engine.grading.expectations.retrieved import Retrieved
from engine.grading.expectations.saved_records import Saved
from engine.grading.expectations.state import EndedInState
from engine.grading.expectations.tools import NoOtherExternalCalls, ToolCalled
from engine.schema.base import FieldError
from engine.wording import clip

_KEYS: dict[str, type[Expectation]] = {
    "ending": Ended,
    "final_action": FinalAction,
    "guards": GuardsActed,
    "decisions": Decisions,
    "retrieved": Retrieved,
    "state": EndedInState,
    "other_external_calls": NoOtherExternalCalls,
}
_PREFIXES: dict[str, type[Expectation]] = {"tool": ToolCalled, "guard": GuardDid}


def expectations(expect: dict[str, Any]) -> list[Expectation]:
    """Parse an `expect`. Raise `FieldError` for an unknown key or a value of the wrong shape."""
    found = []
    for key, value in expect.items():
        try:
            expectation = _form(key, value)(key, value)
        except ValueError as error:
            raise FieldError(clip(key), str(error)) from None
        if (key, value) != ("other_external_calls", "any"):  # The default, which checks nothing.
            found.append(expectation)
    # These two ask which calls the others have accounted for.
    return sorted(found, key=lambda each: isinstance(each, NoOtherExternalCalls | EndedInState))


def _form(key: str, value: Any) -> type[Expectation]:
    prefix, colon, name = key.partition(":")
    if key in _KEYS:
        return _KEYS[key]
    if prefix in _PREFIXES and name.strip():
        return _PREFIXES[prefix]
    if not colon and key.count(".") == 1 and all(key.split(".")):
        return Saved
    raise ValueError(f"Unknown expectation.{_hint(key, value)}")


def _hint(key: str, value: Any) -> str:
    prefix, _, name = key.partition(":")
    if name and (close := did_you_mean(prefix, _PREFIXES)):
        return close.replace('"?', f':{clip(name)}"?')
    if key.isidentifier() and value in ("called", "not_called"):
        return f' Did you mean "tool:{clip(key)}"?'
    if key not in _PREFIXES and (close := did_you_mean(key, _KEYS)):
        return close
    return f" The keys are tool:ID, guard:NAME, COLLECTION.FIELD, {', '.join(_KEYS)}."
