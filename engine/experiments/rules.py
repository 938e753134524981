"""Finds which rules of a prompt the cases protect, by removing many at once and halving."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Literal

from engine.experiments.causes import LUCK, NoEvidence, confirm, first_breaking, observe, passes
from engine.experiments.plans import Changes, Plan, Play, advance, side_by_side

RuleOutcome = Literal["protected", "unchecked", "unexercised", "undecided"]

_MISSES_PER_CASE = 2
_MOST_TWINS = 4
# A case gets this many tries at a passing run for the judge to read.
_TRIES_TO_PASS = 7
# A second case for a rule that is known to be protected needs less proof than the first.
_LUCK_FOR_ANOTHER_CASE = 0.02
# Further cases of protected rules are looked for until this many runs have been played.
_RUNS_PER_CASE, _RUNS_AT_LEAST = 5, 400


def finding_runs(*, cases: int, rules: int) -> int:
    """Return about how many runs it takes to find the protected rules, if most are."""
    return 2 * cases + rules * (14 + rules.bit_length())


def usual_runs(*, cases: int, rules: int) -> int:
    """Return about how many runs the search takes, if most rules are protected."""
    finding = finding_runs(cases=cases, rules=rules)
    return max(finding, min(finding + 15 * cases, max(_RUNS_AT_LEAST, _RUNS_PER_CASE * cases)))


class RuleSearch:
    def __init__(
        self,
        *,
        cases: int,
        rules: int,
        scripted: Collection[int] = (),
        min_pass_rates: Sequence[float] = (),
    ) -> None:
        """The `scripted` cases bring their own replies, which say nothing about the prompt."""
        self._cases, self._rules = range(cases), Changes(range(rules))
        self._runs, self._allowance = 0, max(_RUNS_AT_LEAST, _RUNS_PER_CASE * cases)
        self._is_being_confirmed: set[int] = set()
        self._broken_in: dict[int, list[tuple[int, str | None]]] = defaultdict(list)
        self._unsettled: set[int] = set()
        self._has_twins_sought: set[int] = set()
        self._scripted, self._min_pass_rates = scripted, min_pass_rates or [1.0] * cases
        self._is_judged = self._has_judged_a_run = False
        self.protected_by: dict[int, list[int]] = {}
        self.failing_runs: dict[int, str | None] = {}
        """For each protected rule, this is a run that failed without it."""
        self.failing_cases: set[int] = set()
        """These cases fail with the whole prompt, so they protect nothing."""
        self.errored_cases: set[int] = set()
        self.lists_every_case = False
        """This is false if a protected rule may have further cases."""

    def outcome(self, rule: int) -> RuleOutcome:
        if rule in self.protected_by:
            return "protected"
        if self._broken_in[rule]:
            return "unchecked"
        is_open = self.errored_cases or rule in self._unsettled
        was_tried = self._is_judged and self._has_judged_a_run
        return "unexercised" if was_tried and not is_open else "undecided"

    def broken_in(self, rule: int) -> list[tuple[int, str | None]]:
        """List the cases and runs in which the rule was broken while every check passed."""
        return self._broken_in[rule]

    def plan(self) -> Plan[None]:
        steps = self._steps()
        plays = advance(steps, None)
        while plays:
            self._runs += len(plays)
            plays = advance(steps, (yield plays))

    def find_protected(self) -> Plan[None]:
        """Take only the plan's first step, which finds one case for each protected rule."""
        return side_by_side(self._guarded(c, self._search(c)) for c in self._usable())

    def _steps(self) -> Plan[None]:
        yield from self.find_protected()
        yield from side_by_side(self._guarded(c, self._judge(c)) for c in self._usable())
        self._is_judged = True
        yield from side_by_side(self._further_cases())

    @property
    def _unprotected(self) -> Changes:
        return self._rules.difference(self.protected_by)

    def _usable(self) -> Iterator[int]:
        return (case for case in self._cases if case not in self.failing_cases)

    def _guarded(self, case: int, plan: Plan[object]) -> Plan[None]:
        try:
            yield from plan
        except NoEvidence:
            self.errored_cases.add(case)

    def _search(self, case: int, *, among_protected: bool = False) -> Plan[Changes]:
        """Remove rules until the case passes without the rest, and return those that it kept.

        A rule that was found stays in the prompt, so one that every case needs hides no other.
        """
        kept: set[int] = set()
        misses, is_sound = 0, False
        while misses < _MISSES_PER_CASE:
            if among_protected:
                if self._runs >= self._allowance:
                    raise NoEvidence
                rules = sorted(r for r, by in self.protected_by.items() if case not in by)
            else:
                rules = sorted(self._unprotected)
            rules = [rule for rule in rules if rule not in kept]
            if not rules or (yield from passes(case, Changes(rules), within=2)):
                break
            if not is_sound and not (is_sound := (yield from passes(case, Changes(), within=4))):
                self.failing_cases.add(case)
                break
            rule = rules[(yield from first_breaking(case, rules))]
            if not among_protected and rule in self.protected_by.keys() | self._is_being_confirmed:
                kept.add(rule)
            elif not (yield from self._protects(case, rule)):
                # Either luck misled the search, or another rule says the same as this one.
                if (yield from passes(case, Changes(rules) - {rule})):
                    kept.add(rule)
                misses += 1
        return Changes(kept)

    def _protects(self, case: int, rule: int) -> Plan[bool]:
        luck = _LUCK_FOR_ANOTHER_CASE if rule in self.protected_by else LUCK
        needed = self._min_pass_rates[case]
        self._is_being_confirmed.add(rule)
        try:
            found = yield from confirm(case, Changes(), Changes([rule]), luck, min_pass_rate=needed)
        finally:
            self._is_being_confirmed.discard(rule)
        if found.is_confirmed:
            self.protected_by.setdefault(rule, []).append(case)
            self.failing_runs.setdefault(rule, found.failing_run)
        return found.is_confirmed

    def _judge(self, case: int) -> Plan[None]:
        """Play the case without the unprotected rules, and ask a judge whether it broke any."""
        if not self._unprotected or case in self._scripted:
            return
        kept = Changes()
        for attempt in range(1 + _TRIES_TO_PASS):
            if case in self.failing_cases or not (removed := self._unprotected - kept):
                break
            group = self._still_to_judge(removed) or removed
            [seen] = yield from observe([Play(case, removed, (group,))])
            if seen.status == "passed":
                self._has_judged_a_run = True
                if seen.broken:
                    yield from self._judge_each(case, kept)
                break
            if not attempt:  # The first search passed by luck, or two rules say the same.
                kept = yield from self._search(case)
        else:
            self._unsettled |= self._unprotected
        self._unsettled |= kept
        for rule in sorted(kept):
            if rule not in self.protected_by and rule not in self._has_twins_sought:
                self._has_twins_sought.add(rule)
                yield from self._find_twins(case, rule, self._unprotected - kept)

    def _find_twins(self, case: int, rule: int, others: Changes) -> Plan[None]:
        """Leave undecided the rules that stand in for this one, since one of them is needed."""
        if (yield from passes(case, others | {rule}, within=3)):
            return
        gone = Changes([rule])
        while len(gone) <= _MOST_TWINS and (left := sorted(others - gone)):
            gone |= {left[(yield from first_breaking(case, left, gone))]}
            if not (yield from passes(case, gone, within=2)):
                break
        self._unsettled |= gone

    def _still_to_judge(self, rules: Changes) -> Changes:
        return Changes(rule for rule in rules if self.outcome(rule) != "unchecked")

    def _judge_each(self, case: int, kept: Changes) -> Plan[None]:
        removed = self._unprotected - kept
        if not (rules := sorted(self._still_to_judge(removed))):
            return
        play = Play(case, removed, tuple(Changes([rule]) for rule in rules))
        runs = yield from observe([play] * 3)
        for place, rule in enumerate(rules):
            broken = [o.run for o in runs if o.status == "passed" and place in o.broken]
            if len(broken) > 1:  # A judge that errs once makes no finding.
                self._broken_in[rule] += [(case, run) for run in broken]
            elif broken or all(o.status == "failed" for o in runs):
                self._unsettled.add(rule)

    def _further_cases(self) -> Iterator[Plan[None]]:
        left = list(self._usable())
        return (self._further_rules(case, left) for case in list(left))

    def _further_rules(self, case: int, left: list[int]) -> Plan[None]:
        try:
            yield from self._search(case, among_protected=True)
        except NoEvidence:
            return
        left.remove(case)
        self.lists_every_case = not left
