"""Says how much of a suite a suite run covers, and what is known of its spending."""

from bisect import bisect_right
from collections.abc import Sequence
from uuid import UUID

from django.db.models import Sum

from assistants.models import Assistant
from engine.logs.run_log import Spend
from runs.models import Run, SuiteRun
from testcases.finding import active_cases


def partial_ids(assistant: Assistant, suites: Sequence[SuiteRun]) -> set[UUID]:
    """Find those with fewer cases than the active cases that existed when they started."""
    if not suites:
        return set()
    cases, oldest = active_cases(assistant), min(suite.created_at for suite in suites)
    earlier = cases.filter(created_at__lte=oldest).count()
    added = sorted(cases.filter(created_at__gt=oldest).values_list("created_at", flat=True))
    return {s.id for s in suites if s.total < earlier + bisect_right(added, s.created_at)}


def known_spend(suite: SuiteRun) -> Spend | None:
    """Add up what is known, if a call that was cut short left the suite run's totals unknown."""
    is_known = None not in (suite.input_tokens, suite.output_tokens, suite.cost)
    if is_known or not suite.finished_at or not (suite.cancelled or suite.errored):
        return None
    runs = Run.objects.of(suite.workspace_id).filter(suite_run=suite)
    known = runs.aggregate(
        tokens_in=Sum("input_tokens"), tokens_out=Sum("output_tokens"), spent=Sum("charged")
    )
    tokens_in, tokens_out, spent = (int(amount) if amount else None for amount in known.values())
    return Spend(input_tokens=tokens_in, output_tokens=tokens_out, cost=spent)
