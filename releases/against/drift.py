"""Looks for a drop that is spread over many cases, and too slight to show in any one."""

from collections import defaultdict
from collections.abc import Set

from engine.schema.case import Case
from engine.verdicts.sequential import Tally, is_broad_drop
from engine.verdicts.statistics import Passes
from engine.wording import counted
from releases.against.sides import Sides
from runs.models import Result, SuiteRun
from runs.results.evidence import GRADING_RULES


def broad_drop(suite: SuiteRun, sides: Sides, *, regressed: Set[str]) -> str | None:
    """Return a warning if the first runs passed clearly less often than the version's
    stored ones."""
    stored = _stored_tallies(suite, sides)
    own = Result.objects.of(suite.workspace_id).filter(suite_run=suite, purpose="ordinary")
    differing = set()
    if stored and (sides.changed_roles or sides.adds_checks):
        differing = {
            name
            for name, body in own.values_list("case_name", "snapshot__body").iterator()
            if sides.is_measured_differently(Case.model_validate({"name": name, **body}))
        }
    pairs = [
        (stored[case_hash].passes, Passes(passed, passed + failed))
        for name, case_hash, passed, failed in own.values_list(
            "case_name", "case_hash", "passed", "failed"
        )
        if case_hash in stored and passed + failed and not (name in regressed or name in differing)
    ]
    if not is_broad_drop(pairs):
        return None
    before, after = (
        sum(each.passed / each.runs for each in side) / len(pairs)
        for side in zip(*pairs, strict=True)
    )
    return (
        f"Across {counted(len(pairs), 'case')} that did not regress one by one, the pass rate "
        f"fell from {before:.1%} on version {sides.version.number} to {after:.1%}. "
        "That is unlikely to be luck."
    )


def _stored_tallies(suite: SuiteRun, sides: Sides) -> dict[str, Tally]:
    """Count the version's stored passes and failures by case hash.

    While the version was a draft, only a case's first result counts. Later ones were often repeated
    until they passed, which would overstate its pass rate.
    """
    results = (
        Result.objects.of(suite.workspace_id)
        .filter(assistant=suite.assistant_id, spec_hash=sides.version.hash, purpose="ordinary")
        .filter(status__in=["passed", "failed"], grading_rules=GRADING_RULES)
        .exclude(suite_run=suite)
    )
    tallies: dict[str, Tally] = defaultdict(Tally)
    columns = ("id", "case_hash", "passed", "failed")
    for result_id, case_hash, passed, failed in results.order_by("id").values_list(*columns):
        if case_hash not in tallies or result_id > sides.version.id:
            tallies[case_hash] = tallies[case_hash].plus(Tally(passed, failed))
    return dict(tallies)
