"""Provides the warnings of the results that the Publish tab lists."""

from collections.abc import Iterable
from uuid import UUID

from django import template

from assistants.models import Assistant
from dashboard.assistants.gate_rows import Row
from runs.results.warnings import warned_on

register = template.Library()


@register.simple_tag
def gate_warnings(assistant: Assistant, rows: Iterable[Row]) -> dict[UUID, list[str]]:
    """Map each case's id to the warnings of its deciding result, if that has any."""
    on_draft = warned_on(assistant).filter(spec_hash=assistant.draft_hash)
    texts = dict(on_draft.values_list("id", "texts"))
    return {
        draft_case.test_case_id: texts[draft_case.result.id]
        for draft_case in (row.decision.draft_case for row in rows)
        if draft_case.result and draft_case.result.id in texts
    }


@register.filter
def of_case(warnings: dict[UUID, list[str]], case_id: UUID) -> list[str]:
    return warnings.get(case_id, [])
