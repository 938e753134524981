"""Estimates what a suite run will probably cost, from each case's latest result."""

from pydantic import BaseModel

from assistants.models import Assistant
from engine.money import Money
from runs.results.case_history import histories_of
from runs.suites.selection import SuiteRequest, select_cases
from testcases.finding import cases_by_id
from workspaces.db.bulk import chunks


class Estimate(BaseModel):
    cases: int
    runs: int
    cases_with_history: int
    """This many cases have run before. The others are assumed to use their average."""
    tokens: int | None
    cost: Money | None
    """This is null if no earlier run's cost is known."""


def estimate(assistant: Assistant, request: SuiteRequest) -> Estimate:
    selection = select_cases(assistant, request)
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
