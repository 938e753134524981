"""Estimates what grading stored conversations again will use."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any
from uuid import UUID

from engine.grading.grade import checks_of
from engine.logs.run_log import EvaluationResult, Usage
from engine.schema.spec import Spec
from runs.reading import summaries
from runs.regrading.keys import kept_results
from runs.regrading.sources import CaseToRun, Source
from workspaces.db.bulk import chunks

_ROLES = {"judge": "judge", "grounded": "judge", "similar": "embeddings"}
_CASES_AT_ONCE = 20


@dataclass(frozen=True)
class GradingEstimate:
    judge_calls: int
    tokens: float | None
    cost: float | None
    """An amount is None if a check must call a model in a role whose usage was never seen."""


def estimate_grading(
    workspace_id: UUID, spec: Spec, cases: Sequence[CaseToRun], sources: Mapping[str, Source]
) -> GradingEstimate:
    """Count the checks that must call a model, each at the mean of such a check when played."""
    calls = Counter[str]()
    seen: dict[tuple[str, str], list[float]] = defaultdict(list)
    for some in chunks([each.case for each in cases if each.case.name in sources], _CASES_AT_ONCE):
        ids = {id for case in some for run in sources[case.name].runs for id in run}
        logged = summaries(workspace_id, ids)
        for case in some:
            source, checks = sources[case.name], checks_of(spec, case)
            for run in source.runs:
                results = [EvaluationResult(**each) for each in logged[run.graded]["evaluations"]]
                kept = kept_results(results, source.old_keys, source.new_keys)
                calls.update(c.role for at, c in enumerate(checks) if c.role and at not in kept)
                for role, unit, amount in _per_check(logged[run.played]):
                    seen[role, unit].append(amount)

    def total(unit: str) -> float | None:
        if not all(seen[role, unit] for role in calls):
            return None
        return sum(count * fmean(seen[role, unit]) for role, count in calls.items())

    return GradingEstimate(calls["judge"], total("tokens"), total("cost"))


def _per_check(summary: dict[str, Any]) -> Iterator[tuple[str, str, float]]:
    """Yield what one check used in a played run, as its role, a unit and an amount."""
    checks = Counter(_ROLES.get(each["type"]) for each in summary["evaluations"])
    for role, spend in Usage(**summary["usage"]).by_role.items():
        if checks[role] and spend.input_tokens is not None and spend.output_tokens is not None:
            yield role, "tokens", (spend.input_tokens + spend.output_tokens) / checks[role]
        if checks[role] and spend.cost is not None:
            yield role, "cost", spend.cost / checks[role]
