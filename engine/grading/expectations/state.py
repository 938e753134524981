"""Checks what the sandbox's state was when the run ended."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from engine.comparison.matching import NoKeys, differences
from engine.errors import RunError
from engine.grading.checks.base import Finding
from engine.grading.expectations.base import Expectation, SpecNames, TurnSet
from engine.wording import clip, counted, listing, mismatch, show

_SHOWN_CHARACTERS = 1_000
_IN_THE_REASON = 3  # `mismatch` words this many differences.
_LISTED = 20


class EndedInState(Expectation):
    """Matches `state` as a tool's arguments are matched, so it names only what matters."""

    def __init__(self, key: str, value: Any) -> None:
        if value == {}:
            raise ValueError("An empty object matches any state. Name what the state must hold.")
        super().__init__(key, value)

    def examine(self, scope: TurnSet) -> Finding:
        if scope.sandbox is None or not scope.sandbox.has_state:
            raise RunError('The sandbox gave no state. It must answer /end with {"state": …}.')
        state, wanted = scope.sandbox.state, _with_strict_empties(self.value)
        found = differences(wanted, state)
        if not (first := list(islice(found, _LISTED))):
            shown, warning = show(state, _SHOWN_CHARACTERS), _stubbed_writes_warning(scope)
            return Finding(True, "The sandbox ended as expected.", shown, warning=warning)
        others = len(first) + sum(1 for _ in found) - _IN_THE_REASON
        more = f" It differs in {counted(others, 'more place')}." if others > 0 else ""
        actual = (f"{clip(each.path) or 'state'}: {show(each.actual)}" for each in first)
        happened = f"In the sandbox's final state, {mismatch(wanted, state)}.{more}"
        return Finding(False, happened, ", ".join(actual))

    def problems(self, names: SpecNames) -> Iterator[str]:
        yield from names.check_sandbox()
        yield from names.check_value(self.value)


def _with_strict_empties(wanted: Any) -> Any:
    """Make `refunds: {}` mean that there is no refund. As a subset it would allow any."""
    if isinstance(wanted, dict):
        return {
            key: NoKeys() if item == {} else _with_strict_empties(item)
            for key, item in wanted.items()
        }
    return [_with_strict_empties(item) for item in wanted] if isinstance(wanted, list) else wanted


def _stubbed_writes_warning(scope: TurnSet) -> str | None:
    stubbed = (each.tool for each in scope.calls() if (each.mode, each.status) == ("stubbed", "ok"))
    if writes := list(dict.fromkeys(filter(scope.names.is_external, stubbed))):
        return f"A stub answered {listing(writes)}, so the state does not show what that changed."
    return None
