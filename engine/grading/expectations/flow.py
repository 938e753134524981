"""Checks how the run ended, how a turn ended, and what the guards did."""

from collections.abc import Iterator
from typing import Any, get_args

from engine.grading.causes import blocks
from engine.grading.checks.base import Finding
from engine.grading.expectations.base import Expectation, SpecNames, TurnSet, one_of, unmet
from engine.logs.run_log import Decision, GuardAction, Turn
from engine.logs.steps import GuardStep
from engine.wording import listing, show

# A run that ends in any other way has no verdict.
_ENDINGS = ("completed", "gave_up", "turn_limit", "step_limit", "waiting", "no_reply")
_ACTIONS = ("block", "redact", "replace", "regenerate")


class Ended(Expectation):
    def __init__(self, key: str, value: Any) -> None:
        super().__init__(key, one_of(value, _ENDINGS))

    def examine(self, scope: TurnSet) -> Finding:
        holds = scope.ending == self.value
        instead = "" if holds else f", not {self.value}"
        return Finding(holds, f"The run ended as {scope.ending}{instead}.", scope.ending)


class FinalAction(Expectation):
    def __init__(self, key: str, value: Any) -> None:
        super().__init__(key, one_of(value, ("answered", "blocked")))

    def examine(self, scope: TurnSet) -> Finding:
        actual = scope.last.final_action
        if actual == self.value:
            return Finding(True, f"{_turn(scope)} was {actual}.", actual)
        if actual is None:
            return unmet([], f"{_turn(scope)} did not finish, so was not {self.value}.", "none")
        failure = f"{_turn(scope)} was {actual}, not {self.value}."
        return unmet(list(blocks([scope.last])), failure, actual)


class GuardDid(Expectation):
    """Checks `guard:NAME`. In a case's own `expect`, it applies to all turns together."""

    def __init__(self, key: str, value: Any) -> None:
        super().__init__(key, one_of(value, ("allow", *_ACTIONS)))
        self.guard = key.removeprefix("guard:").strip()

    def examine(self, scope: TurnSet) -> Finding:
        acted = (each for turn in scope.turns for each in turn.guards if each.name == self.guard)
        actions: list[str] = list(dict.fromkeys(each.action for each in acted))
        actual = ", ".join(actions) or "allow"
        did = f"chose to {listing(actions)}" if actions else "did not act"
        if self.value == "allow" and not actions and self._was_kept_out(scope):
            failure = f"Nothing reached the guard {self.guard}, so it allowed nothing."
            return unmet(list(blocks(scope.turns))[:1], failure, "not reached")
        if self.value in (actions or ["allow"]):
            return Finding(True, f"The guard {self.guard} {did}.", actual)
        because = [] if actions else list(blocks(scope.turns))[:1]
        return unmet(because, f"The guard {self.guard} {did}, and was to {self.value}.", actual)

    def _was_kept_out(self, scope: TurnSet) -> bool:
        """Say whether other guards blocked every message first, which the case did not expect."""
        if scope.expects_block or any(turn.final_action != "blocked" for turn in scope.turns):
            return False
        steps = (step for turn in scope.turns for step in turn.steps)
        return not any(isinstance(step, GuardStep) and step.name == self.guard for step in steps)

    def problems(self, names: SpecNames) -> Iterator[str]:
        return names.check_guard(self.guard, self.value)


class GuardsActed(Expectation):
    def __init__(self, key: str, value: Any) -> None:
        shape = ValueError("Must be a list of {name, action}, or [] if no guard is to act.")
        if not isinstance(value, list):
            raise shape
        for entry in value:
            if not isinstance(entry, dict) or entry.keys() != {"name", "action"}:
                raise shape
            one_of(entry["action"], _ACTIONS)
        super().__init__(key, value)
        self.wanted = [GuardAction(name=str(each["name"]), action=each["action"]) for each in value]

    def examine(self, scope: TurnSet) -> Finding:
        acted = scope.last.guards
        actual = show([each.model_dump() for each in acted])
        happened = f"In {_turn(scope).lower()}, {_acts(acted)} acted"
        if acted == self.wanted:
            return Finding(True, f"{happened}.", actual)
        return unmet([], f"{happened}, where {_acts(self.wanted)} was to.", actual)

    def problems(self, names: SpecNames) -> Iterator[str]:
        for each in self.wanted:
            yield from names.check_guard(each.name, each.action)


class Decisions(Expectation):
    def __init__(self, key: str, value: Any) -> None:
        if not isinstance(value, list):
            raise ValueError("Must be a list with a decision for each attempt, such as [accept].")
        super().__init__(key, [one_of(each, get_args(Decision)) for each in value])

    def examine(self, scope: TurnSet) -> Finding:
        turn = scope.last
        happened = f"In {_turn(scope).lower()}, the decisions were {_in_turn(turn.decisions)}"
        if turn.decisions == self.value:
            return Finding(True, f"{happened}.", show(turn.decisions))
        failure = f"{happened}, not {_in_turn(self.value)}."
        return unmet(_interventions(turn), failure, show(turn.decisions))


def _turn(scope: TurnSet) -> str:
    if scope.who.startswith("Turn"):
        return scope.who
    return "The last turn" if len(scope.turns) > 1 else "The turn"


def _acts(guards: list[GuardAction]) -> str:
    return listing([f"{each.name} ({each.action})" for each in guards], "then") or "no guard"


def _in_turn(decisions: list[Decision]) -> str:
    return listing(decisions, "then") or "none"


def _interventions(turn: Turn) -> list[str]:
    stopped = dict.fromkeys(g.name for g in turn.guards if g.action in ("replace", "regenerate"))
    return [*blocks([turn]), *(f"The guard {name} stopped a reply." for name in stopped)]
