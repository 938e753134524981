"""Records the end of a suite run for webhooks."""

from typing import Any

from engine.money import to_usd
from engine.verdicts.drops import LABELS
from engine.wording import clip
from runs.models import Result, SuiteRun
from runs.models.results import LISTED_PURPOSES
from webhooks.events import EventType
from webhooks.recording import Event, record_event

_CASES_NAMED = 10
_NAMED_IN_A_GROUP = 20
_REASON_LENGTH = 500
_COUNTS = ("total", "passed", "failed", "errored", "cancelled")
_VERDICT_LISTS = ("regressed", "new_failing", "undecided", "flaky", "already_failing")


def announce_suite_run(suite: SuiteRun) -> None:
    """Record the events of a suite run that has just ended, in the transaction that ended it."""
    if suite.is_variant:
        return
    types: list[EventType] = ["suite_run.finished"]
    if suite.status in ("failed", "errored"):
        types.append("suite_run.failed")
    record_event(suite.workspace_id, types, lambda: suite_run_event(suite))


def suite_run_event(suite: SuiteRun) -> Event:
    data = {
        "id": suite.id,
        "status": suite.status,
        "reason": clip(suite.reason, _REASON_LENGTH),
        "version": {"number": suite.version_number, "hash": suite.spec_hash},
        "inline": suite.inline,
        "counts": {name: getattr(suite, name) for name in _COUNTS},
        "cases": _cases_to_read(suite),
        "against_version": suite.against_version,
        "verdict": suite.verdict and {name: len(suite.verdict[name]) for name in _VERDICT_LISTS},
        "schedule": suite.schedule_id,
        "diagnosis": suite.diagnosis and _diagnosis(suite.diagnosis),
        "cost": None if suite.cost is None else to_usd(suite.cost),
        "author": suite.author,
    }
    return Event(data, f"suite-runs/{suite.id}", suite.assistant)


def _diagnosis(whole: dict[str, Any]) -> dict[str, Any]:
    """Name the first cases of each group, and count them all."""
    return {group: whole[group][:_NAMED_IN_A_GROUP] for group in LABELS} | {
        "counts": {group: len(whole[group]) for group in LABELS},
        "broad_drop": whole["broad_drop"],
        "error": clip(whole["error"], _REASON_LENGTH),
    }


def _cases_to_read(suite: SuiteRun) -> list[dict[str, Any]]:
    """Name the first cases that failed or errored, or that the verdict examined, worst first.

    Their reasons are left out, since those quote what was said.
    """
    examined = {c["name"]: c["verdict"] for c in (suite.verdict or {}).get("cases", [])}
    examined |= {c["name"]: c["outcome"] for c in (suite.diagnosis or {}).get("cases", [])}
    worst = list(examined)[:_CASES_NAMED]
    results = Result.objects.of(suite.workspace_id).filter(
        suite_run=suite, purpose__in=LISTED_PURPOSES
    )
    named = results.order_by("id").values_list("case_name", "status")
    statuses = dict.fromkeys(worst, "failed") | dict(named.filter(case_name__in=worst))
    for status in ("failed", "errored"):
        if getattr(suite, status) and len(statuses) < _CASES_NAMED:
            statuses |= dict(named.filter(status=status)[:_CASES_NAMED])
    return [
        {"name": name, "status": status, "verdict": examined.get(name)}
        for name, status in list(statuses.items())[:_CASES_NAMED]
    ]
