"""Checks what the sandbox's state was when the run ended."""

from collections.abc import Iterator
from itertools import islice, takewhile
from typing import Any

import orjson

from engine.comparison.matchers import is_matcher, plain_key
from engine.comparison.matching import MISSING, NoKeys, differences, is_subset
from engine.errors import RunError
from engine.grading.checks.base import Finding
from engine.grading.expectations.base import Expectation, SpecNames, TurnSet
from engine.wording import clip, counted, listing, mismatch, quote, show

_SHOWN_CHARACTERS = 1_000
_IN_THE_REASON = 3  # `mismatch` words this many differences.
_LISTED = 20
_SHORTEST_WITH_A_SLIP = 5  # Letters. Shorter words that differ by one are often both meant.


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
            _require_known_keys(wanted, state, scope)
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


def _require_known_keys(wanted: Any, state: Any, scope: TurnSet) -> None:
    """Raise `RunError` for a key that is absent only because it is misspelt.

    A key that the setup, a call or another part of the state names is taken to be real.
    """
    for key, near in _near_misses(wanted, state):
        known = orjson.dumps([scope.setup, state, [call.arguments for call in scope.calls()]])
        if orjson.dumps(key) not in known:
            raise RunError(
                f"The state has no {quote(key)}, which $absent names, but it has {quote(near)}. "
                f"Correct the name. If both are meant, also say what {quote(near)} must hold."
            )


def _near_misses(wanted: Any, actual: Any) -> Iterator[tuple[str, str]]:
    """Yield each key that may be absent and is, with an unnamed key beside it that looks alike."""
    if isinstance(wanted, list) and isinstance(actual, list):
        for item, found in zip(wanted, actual, strict=False):
            yield from _near_misses(item, found)
    elif is_matcher(wanted):
        for option in wanted.get("$one_of", ()):
            yield from _near_misses(option, actual)
        for item in wanted.get("$any_order", ()) if isinstance(actual, list) else ():
            for found in actual:
                yield from _near_misses(item, found)
    elif isinstance(wanted, dict) and isinstance(actual, dict):
        named = {plain_key(key): item for key, item in wanted.items()}
        for key, item in named.items():
            if key in actual:
                yield from _near_misses(item, actual[key])
            elif is_subset(item, MISSING):
                yield from ((key, k) for k in actual if k not in named and _is_typo(key, k))


def _is_typo(one: str, other: str) -> bool:
    """Say whether names differ only by case, punctuation and one slip. Ids differ on purpose."""
    if any(map(str.isdigit, one + other)):
        return False
    one, other = ("".join(filter(str.isalpha, each)).lower() for each in (one, other))
    if min(len(one), len(other)) < _SHORTEST_WITH_A_SLIP:
        return one == other != ""
    shared = sum(takewhile(bool, map(str.__eq__, one, other)))
    one, other = one[shared:], other[shared:]
    return one == other[1:] or other in (one[1:], other[:1] + one[1:], one[1::-1] + one[2:])


def _stubbed_writes_warning(scope: TurnSet) -> str | None:
    """Warn of writes that the sandbox never saw. Raise `RunError` if the case expects none such."""
    writes = [
        call
        for call in scope.calls()
        if (call.mode, call.status) == ("stubbed", "ok") and scope.names.is_external(call.tool)
    ]
    unexpected = [call for call in writes if id(call) not in scope.accounted_for]
    if not (tools := list(dict.fromkeys(call.tool for call in unexpected or writes))):
        return None
    doubt = f"A stub answered {listing(tools)}, so the state does not show what that changed."
    if unexpected:
        raise RunError(
            f"{doubt} Remove the stub, expect the call with tool:{tools[0]}, or give a tool that "
            "only reads effects: read."
        )
    return doubt
