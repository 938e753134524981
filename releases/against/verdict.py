"""Builds the verdict of a suite run with `against`. It is stored, so fields are only added."""

from collections.abc import Iterator, Sequence
from typing import cast, get_args
from uuid import UUID

from engine.logs.steps import Logged
from engine.verdicts.sequential import BLOCKING, Conclusion
from engine.wording import counted, listing, quote
from releases.against.drift import broad_drop
from releases.against.sides import Sides
from releases.against.trials import Side, TrialState, trial_states, trials_by_key
from runs.models import Run, SuiteRun
from runs.reading import results_of
from runs.results.totals import conclude

_WORST_FIRST = ("regressed", "undecided", "already_failing", "flaky")


class Reruns(Logged):
    passed: int
    runs: int
    """This counts the runs that passed or failed, and leaves out those that errored."""
    errored: int
    run: UUID | None
    """This run is the one to read: a failure on the candidate or a pass on the reference, if any.
    """


class StoredPasses(Logged):
    passed: int
    runs: int


class CaseVerdict(Logged):
    name: str
    verdict: Conclusion
    blocks: bool
    """This is true if the case keeps the suite run from passing."""
    reason: str
    """This explains the verdict from the counts of runs."""
    checks: list[str] = []
    """These checks got worse. A second check of one name is `name (2)`."""
    candidate: Reruns
    reference: Reruns
    stored: StoredPasses | None = None
    """This counts the version's earlier runs, if they spared it fresh ones."""


class Verdict(Logged):
    """Each case that was examined is named in one of the first four lists."""

    regressed: list[str]
    flaky: list[str]
    already_failing: list[str]
    undecided: list[str]
    new_failing: list[str]
    """These new or edited cases never passed, so they fail the suite run."""
    against: int
    """This is the number of the version that the candidate was compared with."""
    cases: list[CaseVerdict]
    """The cases are listed worst first."""
    extra_runs: int
    warnings: list[str]


def verdict_of(suite: SuiteRun) -> Verdict | None:
    return Verdict.model_validate(suite.verdict) if suite.verdict else None


def build_verdict(suite: SuiteRun) -> Verdict:
    """Sum up the decided trials. This reads the whole suite run, so do not hold the lock."""
    sides, states = Sides(suite), trial_states(suite)
    names = {
        outcome: [each.trial.case_name for each in states if each.trial.outcome == outcome]
        for outcome in get_args(Conclusion)
    }
    cases = [_case_verdict(state) for state in states]
    cases.sort(key=lambda case: (not case.blocks, _WORST_FIRST.index(case.verdict)))
    runs = Run.objects.of(suite.workspace_id).filter(suite_run=suite)
    return Verdict(
        **names,
        new_failing=[each.trial.case_name for each in states if _is_new_and_failing(each)],
        against=sides.version.number,
        cases=cases,
        extra_runs=runs.exclude(purpose="ordinary").count() if states else 0,
        warnings=list(_warnings(suite, sides, states)),
    )


def conclude_with_verdict(suite: SuiteRun, verdict: Verdict) -> None:
    suite.verdict = verdict.model_dump(mode="json")
    if verdict.regressed or verdict.new_failing:
        status = "failed"
    else:
        status = "errored" if verdict.undecided or suite.errored else "passed"
    conclude(suite, status, f"{_summary(verdict, suite.errored)} {suite.reason}".strip())


def _is_new_and_failing(state: TrialState) -> bool:
    trial = state.trial
    never_passed = trial.is_settled and not state.ever_passed
    return trial.is_new and never_passed and trial.outcome != "regressed"


def _case_verdict(state: TrialState) -> CaseVerdict:
    trial, stored = state.trial, state.stored.tally
    return CaseVerdict(
        name=trial.case_name,
        verdict=cast(Conclusion, trial.outcome),
        blocks=trial.outcome in BLOCKING or _is_new_and_failing(state),
        reason=trial.reason,
        checks=trial.checks,
        candidate=_reruns(state.candidate, state.first.run_id if state.is_spared else None),
        reference=_reruns(state.reference),
        stored=StoredPasses(passed=stored.passed, runs=stored.runs) if state.is_spared else None,
    )


def _reruns(side: Side, first_run: UUID | None = None) -> Reruns:
    tally, run = side.tally, first_run or side.run
    return Reruns(passed=tally.passed, runs=tally.runs, errored=tally.errored, run=run)


def _summary(verdict: Verdict, errored: int) -> str:
    new = set(verdict.new_failing)
    counts = {
        "regressed": len(verdict.regressed),
        "new or edited and never passed": len(new),
        "undecided": len(set(verdict.undecided) - new),
        "errored": errored,
        "flaky": len(verdict.flaky),
        "already failing": len(set(verdict.already_failing) - new),
    }
    said = ", ".join(f"{count:,} {label}" for label, count in counts.items() if count)
    return f"Against version {verdict.against}: {said or 'no case failed'}."


def _warnings(suite: SuiteRun, sides: Sides, states: Sequence[TrialState]) -> Iterator[str]:
    regressed = {each.trial.case_name for each in states if each.trial.outcome == "regressed"}
    if drop := broad_drop(suite, sides, regressed=regressed):
        yield drop

    trials = trials_by_key(suite.assistant, suite.spec_hash, sides.version.hash)
    keys = {key for key, each in trials.items() if any(t.outcome == "regressed" for t in each)}
    results = results_of(suite).values_list("case_name", "evidence_key") if keys else ()
    if earlier := [quote(name) for name, key in results if key in keys and name not in regressed]:
        yield (
            f"{listing(earlier)} regressed in an earlier suite run on this same Spec. "
            "A luckier run does not undo that, and a no_regressions gate stays shut."
        )

    if suspects := [
        each
        for each in (states if sides.changed_roles else ())
        if (each.trial.outcome == "already_failing" or each.trial.decayed)
        and not each.trial.is_new
        and sides.is_measured_differently(each.entry.case)
    ]:
        yield (
            "Both sides were measured with the candidate's judge and simulator, which are not "
            f"those of version {sides.version.number}. That may be why "
            f"{counted(len(suspects), 'case')} failed on both."
        )
