"""Looks for a drop that is spread over many cases, and too slight to show in any one."""

from collections import defaultdict
from collections.abc import Set
from uuid import UUID

from engine.schema.case import Case
from engine.verdicts.sequential import Tally, is_broad_drop
from engine.verdicts.statistics import Passes
from engine.wording import counted
from releases.against.sides import Sides
from runs.models import Result, SuiteRun
from runs.results.evidence import GRADING_RULES


def broad_drop(suite: SuiteRun, sides: Sides, *, regressed: Set[str]) -> str | None:
    """Warn if the first runs passed clearly less often than the version's stored ones."""
    stored, counted_results = _stored_tallies(suite, sides)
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
        for name, case_hash, passed, failed, played_in in own.values_list(
            "case_name", "case_hash", "passed", "failed", "played_in"
        )
        if played_in not in counted_results  # The same conversations cannot stand on both sides.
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


def _stored_tallies(suite: SuiteRun, sides: Sides) -> tuple[dict[str, Tally], set[UUID]]:
    """Count the version's stored passes and failures by case hash.

    Also return the results that played the counted conversations, each of which counts once.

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
    played: set[tuple[str, UUID]] = set()
    rows = results.order_by("id").values_list("id", "played_in", "case_hash", "passed", "failed")
    for result_id, played_in, case_hash, passed, failed in rows:
        sample = (case_hash, played_in or result_id)
        if sample not in played and (case_hash not in tallies or result_id > sides.version.id):
            played.add(sample)
            tallies[case_hash] = tallies[case_hash].plus(Tally(passed, failed))
    return dict(tallies), {result_id for _, result_id in played}
