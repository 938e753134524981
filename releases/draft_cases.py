"""Pairs each active case with the result that decides its status on the present draft."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from assistants.models import Assistant
from assistants.versions import target_of
from engine.schema.case import Case
from runs.results.current import Current, current_by_key, current_results
from runs.results.evidence import EvidenceKeys
from testcases.finding import active_cases

_NOTHING = Current()


@dataclass
class DraftCase:
    test_case_id: UUID
    name: str
    opening: str
    case_hash: str
    evidence_key: str
    current: Current

    @property
    def result(self) -> Any:
        """Return the `CurrentResult` that decides the case's status, or None if it has not run."""
        return self.current.deciding

    @property
    def status(self) -> str:
        return self.result.status if self.result else "not_run"


def results_on_draft(assistant: Assistant) -> dict[str, Current]:
    """Group the draft's results by evidence key, whether or not a stored case has that key."""
    return current_by_key(
        current_results(assistant.workspace_id, assistant.id, assistant.draft_hash)
    )


def draft_cases_of(
    assistant: Assistant, results: Mapping[str, Current] | None = None
) -> list[DraftCase]:
    """List the active cases. A caller that has read `results_on_draft` may pass it as `results`."""
    results = results_on_draft(assistant) if results is None else results
    keys = EvidenceKeys(assistant, target_of(assistant, "draft"))
    rows = active_cases(assistant).values_list("id", "name", "opening", "hash", "snapshot__body")
    draft_cases = []
    for case_id, name, opening, case_hash, body in rows:
        key = keys.of(Case.model_validate({"name": name, **body}), case_hash).key
        current = results.get(key, _NOTHING)
        draft_cases.append(DraftCase(case_id, name, opening, case_hash, key, current))
    return draft_cases
