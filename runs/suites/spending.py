"""Says what is known of a suite run's spending."""

from django.db.models import Sum

from engine.logs.run_log import Spend
from runs.models import Run, SuiteRun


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
