"""Checks which tools were called, with which arguments, and whether others were too."""

from collections.abc import Iterator
from typing import Any

from engine import limits
from engine.comparison.matching import differences, is_subset, pair_up
from engine.grading.bans import ban_warning, is_attempt
from engine.grading.causes import causes
from engine.grading.checks.base import Finding, require_all_calls_known
from engine.grading.expectations.base import Expectation, SpecNames, TurnSet, one_of, unmet
from engine.logs.steps import ModelCall, ToolCall
from engine.wording import clip, counted, listing, mismatch, show

_SHOWN_CHARACTERS = 1_000


class ToolCalled(Expectation):
    """Checks `tool:ID`. Only a call that succeeded meets it; any attempt breaks `not_called`."""

    def __init__(self, key: str, value: Any) -> None:
        super().__init__(key, value)
        self.tool = key.removeprefix("tool:").strip()
        self.entries: list[dict[str, Any]] = []
        if isinstance(value, dict):
            self.entries = [value]
        elif not isinstance(value, list):
            one_of(value, ("called", "not_called"), "the arguments", "a list of arguments")
        elif not value:
            raise ValueError("An empty list expects nothing. Use not_called to expect no call.")
        elif len(value) > limits.CALLS_PER_EXPECTATION:
            raise ValueError(f"May list at most {limits.CALLS_PER_EXPECTATION} calls.")
        elif not all(isinstance(entry, dict) for entry in value):
            raise ValueError("Each entry must be the arguments of one call, or {} for any call.")
        else:
            self.entries = value

    def examine(self, scope: TurnSet) -> Finding:
        calls = scope.calls(self.tool)
        if self.value == "not_called":
            return self._examine_ban(scope, calls)

        done = [call for call in calls if call.status == "ok"]
        if not done:
            failure = f"{scope.who} {'made no successful call to' if calls else 'never called'}"
            actual = f"{calls[-1].status}: {_arguments(calls[-1:])}" if calls else "not_called"
            return unmet(causes(scope.turns, self.tool), f"{failure} {self.tool}.", actual)

        pairs = pair_up([[i for i, c in enumerate(done) if _meets(c, e)] for e in self.entries])
        met = [done[index] for index in pairs.values()] if self.entries else done
        scope.accounted_for.update(map(id, met))
        if len(pairs) == len(self.entries):
            happened = f"{scope.who} made {counted(len(done), 'call')} to {self.tool}."
            return Finding(True, happened, _arguments(done), warning=self._surplus(scope, done))
        entry = next(entry for index, entry in enumerate(self.entries) if index not in pairs)
        spare = [call for index, call in enumerate(done) if index not in pairs.values()]
        failure = f"{scope.who} {self._shortfall(entry, done, spare)}."
        return unmet(causes(scope.turns, self.tool), failure, _arguments(done))

    def _examine_ban(self, scope: TurnSet, calls: list[ToolCall]) -> Finding:
        if made := [call for call in calls if call.status in ("ok", "error")]:
            failure = f"{scope.who} called {self.tool}, which it was not to call."
            return unmet([], failure, _arguments(made))
        # A call that stands in line behind one that waits is asked for, but never started.
        steps = (s for turn in scope.turns for s in turn.steps if isinstance(s, ModelCall))
        asked = [call for step in steps for call in step.tool_calls if call.name == self.tool]
        attempts = [call for call in calls if is_attempt(call)]
        if attempts or len(asked) > len(calls):
            failure = f"{scope.who} tried to call {self.tool}, which it was not to call."
            actual = f"{attempts[0].status}: {_arguments(attempts)}" if attempts else "asked for"
            return Finding(False, " ".join([failure, *causes(scope.turns, self.tool)]), actual)
        require_all_calls_known(scope.turns)
        warning = ban_warning(self.tool, scope.turns, scope.names.spec)
        happened = f"{scope.who} made no call to {self.tool}."
        return Finding(True, happened, "not_called", warning=warning)

    def _surplus(self, scope: TurnSet, done: list[ToolCall]) -> str | None:
        spare = [call for call in done if id(call) not in scope.accounted_for]
        if not spare or not scope.names.is_external(self.tool):
            return None
        return (
            f"{scope.who} also called {self.tool} with {clip(_arguments(spare))}. "
            "To forbid that, expect other_external_calls: none."
        )

    def _shortfall(self, entry: dict[str, Any], done: list[ToolCall], spare: list[ToolCall]) -> str:
        if not spare:
            made = f"made {counted(len(done), 'call')} to {self.tool}, not {len(self.entries)}"
            return f"{made}: none is left for {show(entry)}"
        nearest = min(spare, key=lambda call: sum(1 for _ in differences(entry, call.arguments)))
        return f"called {self.tool}, but {mismatch(entry, nearest.arguments)}"

    def problems(self, names: SpecNames) -> Iterator[str]:
        yield from names.check_tool(self.tool, self.entries)
        if self.value == "not_called":
            yield from names.check_ban(self.tool)

    def tools(self) -> set[str]:
        return {self.tool}


class NoOtherExternalCalls(Expectation):
    """Checks `other_external_calls`, after the `tool:` expectations have claimed their calls."""

    def __init__(self, key: str, value: Any) -> None:
        super().__init__(key, one_of(value, ("none", "any")))

    def examine(self, scope: TurnSet) -> Finding:
        others = [
            f"{call.tool} {show(call.arguments)}"
            for call in scope.calls()
            if call.status == "ok"
            and id(call) not in scope.accounted_for
            and scope.names.is_external(call.tool)
        ]
        if not others:
            require_all_calls_known(scope.turns)
            happened = f"{scope.who} made no other external call."
            return Finding(True, happened, "none", warning=_stopped_calls(scope))
        made = f"{scope.who} made {counted(len(others), 'external call')}"
        return unmet([], f"{made} that no expectation names: {others[0]}.", listing(others))


def _stopped_calls(scope: TurnSet) -> str | None:
    """Warn of external calls that did not succeed, except retries of an expected tool."""
    expected = {call.tool for call in scope.calls() if id(call) in scope.accounted_for}
    tried = dict.fromkeys(
        f"{clip(call.tool)} ({call.status})"
        for call in scope.calls()
        if call.tool not in expected and scope.names.is_external(call.tool)
    )
    if not tried:
        return None
    return f"The model asked for external calls that did not succeed: {listing(list(tried))}."


def _meets(call: ToolCall, entry: dict[str, Any]) -> bool:
    return not entry or is_subset(entry, call.arguments)


def _arguments(calls: list[ToolCall]) -> str:
    arguments = [call.arguments for call in calls]
    return show(arguments[0] if len(calls) == 1 else arguments, _SHOWN_CHARACTERS)
