"""The warnings of the results that the Publish tab lists."""

from collections.abc import Iterable
from uuid import UUID

from django import template

from assistants.models import Assistant
from dashboard.assistants.gate_rows import Row
from runs.results.warnings import warned_on

register = template.Library()


@register.simple_tag
def gate_warnings(assistant: Assistant, rows: Iterable[Row]) -> dict[UUID, list[str]]:
    """By case, for those whose deciding result has any."""
    on_draft = warned_on(assistant).filter(spec_hash=assistant.draft_hash)
    texts = dict(on_draft.values_list("id", "texts"))
    return {
        standing.test_case_id: texts[standing.result.id]
        for standing in (row.ruling.standing for row in rows)
        if standing.result and standing.result.id in texts
    }


@register.filter
def of_case(warnings: dict[UUID, list[str]], case_id: UUID) -> list[str]:
    return warnings.get(case_id, [])
