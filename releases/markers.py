"""Computes cheap values that tell, under the lock, whether a gate that was read outside it still
holds.
"""

from django.db.models import QuerySet

from assistants.models import Assistant
from assistants.versions import target_of
from runs.models import Result, SuiteRun
from runs.results.current import current_results
from runs.results.evidence import EvidenceKeys
from testcases.finding import active_cases


def gate_marker(assistant: Assistant) -> object:
    """Reload the assistant, and return a value that changes whenever its gate may have changed."""
    queued = queueing_marker(assistant)
    results = current_results(assistant.workspace_id, assistant.id, assistant.draft_hash)
    return (
        queued,
        results.filter(status="running").count(),
        set(open_suite_runs(assistant).values_list("id", "phase", "unfinished")),
        list(active_cases(assistant).values_list("name", "hash")),
        EvidenceKeys(assistant, target_of(assistant, "draft")).sources,
    )


def queueing_marker(assistant: Assistant) -> object:
    """Reload the assistant, and return a value that changes when runs are queued on it."""
    vars(assistant).update(vars(Assistant.objects.find(assistant.workspace_id, id=assistant.id)))
    starting = set(open_suite_runs(assistant).filter(for_gate=True).values_list("id", flat=True))
    on_draft = Result.objects.of(assistant.workspace_id).filter(
        assistant=assistant, spec_hash=assistant.draft_hash
    )
    newest = on_draft.order_by("-id").values_list("id", flat=True).first()
    rules = (assistant.draft_hash, assistant.gate_policy, assistant.published_version)
    return rules, starting, newest


def open_suite_runs(assistant: Assistant) -> QuerySet[SuiteRun]:
    return SuiteRun.objects.of(assistant.workspace_id).filter(
        assistant=assistant, spec_hash=assistant.draft_hash, finished_at=None
    )
