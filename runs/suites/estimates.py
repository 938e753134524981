"""Estimates what a suite run will probably cost, from each case's latest result."""

from contextlib import suppress

from pydantic import BaseModel

from assistants.models import Assistant
from assistants.snapshots import with_documents_read
from assistants.versions import SpecVersion, target_of
from engine.errors import Invalid
from engine.money import Money
from runs.regrading.estimates import estimate_grading
from runs.regrading.offers import regradable, stored_cases_to_run
from runs.regrading.sources import CaseToRun, find_sources
from runs.results.case_history import histories_of
from runs.suites.selection import Selection, SuiteRequest, select_cases
from testcases.finding import cases_by_id
from workspaces.db.bulk import chunks
from workspaces.errors import Conflict, NotFound


class Estimate(BaseModel):
    cases: int
    runs: int
    cases_with_history: int
    """This many cases have run before. The others are assumed to use their average."""
    tokens: int | None
    cost: Money | None
    """This is null if no earlier run's cost is known."""
    regradable: int = 0
    """Only the checks of this many cases have changed, so `regrade` would spare playing them."""
    regraded: int = 0
    """With `regrade`, this many cases are graded again and not played."""
    regrade_judge_calls: int = 0
    """Grading those cases again takes this many calls to the judge."""


def estimate(assistant: Assistant, request: SuiteRequest) -> Estimate:
    selection = select_cases(assistant, request)
    inline = [CaseToRun(case, case.hash) for case in selection.inline]
    if not request.regrade:
        found = _estimate_playing(assistant, request, selection)
        # Playing can be estimated even for a version or a document that does not exist yet.
        with suppress(Invalid, NotFound, Conflict):
            target = _target(assistant, request)
            cases = regradable(assistant, target, selection.stored, inline, request.repeats)
            found.regradable = len(cases)
        return found

    target = _target(assistant, request)
    cases = [*inline, *stored_cases_to_run(assistant, selection.stored)]
    if file := request.baselines:
        cases = [
            each._replace(baseline=file.entry_for(each.case.name, *each.case.previous_names))
            for each in cases
        ]
    sources = find_sources(assistant, target, cases, request.repeats)
    rest = [each for each in cases if each.case.name not in sources]
    runs = sum(request.repeats or each.case.repeats for each in rest)
    found = _estimate_playing(assistant, request, Selection([], [c.case for c in rest], runs))
    grading = estimate_grading(assistant.workspace_id, target.spec, cases, sources)

    def total(playing: int | None, graded: float | None) -> int | None:
        playing = playing if rest else 0
        return None if playing is None or graded is None else playing + round(graded)

    return Estimate(
        cases=len(cases),
        runs=runs + sum(len(source.runs) for source in sources.values()),
        cases_with_history=found.cases_with_history + len(sources),
        tokens=total(found.tokens, grading.tokens),
        cost=total(found.cost, grading.cost),
        regradable=sum(not source.is_duplicate for source in sources.values()),
        regraded=len(sources),
        regrade_judge_calls=grading.judge_calls,
    )


def _target(assistant: Assistant, request: SuiteRequest) -> SpecVersion:
    if request.spec is None:
        return target_of(assistant, request.version)
    try:
        spec = with_documents_read(assistant.workspace_id, request.spec)
    except Invalid as error:
        raise error.under("spec") from None
    return SpecVersion(spec, spec.hash)


def _estimate_playing(
    assistant: Assistant, request: SuiteRequest, selection: Selection
) -> Estimate:
    repeats = {case.name: case.repeats for case in selection.inline}
    for some in chunks(selection.stored):
        repeats.update(cases_by_id(assistant, some).values_list("name", "repeats"))

    tokens: dict[str, float] = {}
    costs: dict[str, float] = {}
    rows = histories_of(assistant).values_list("case_name", "tokens_per_run", "cost_per_run")
    for names in chunks(list(repeats)):
        for name, used, cost in rows.filter(case_name__in=names):
            if used is not None:
                tokens[name] = used
            if cost is not None:
                costs[name] = cost

    def total(per_run: dict[str, float]) -> int | None:
        if not per_run:
            return None
        mean = sum(per_run.values()) / len(per_run)
        return round(sum(per_run.get(n, mean) * (request.repeats or r) for n, r in repeats.items()))

    return Estimate(
        cases=len(selection),
        runs=selection.runs,
        cases_with_history=len(tokens.keys() | costs.keys()),
        tokens=total(tokens),
        cost=total(costs),
    )
