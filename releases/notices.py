"""What someone about to publish should know, although it does not shut the gate."""

from collections.abc import Sequence
from typing import Literal
from uuid import UUID

from django.db.models import Q
from pydantic import BaseModel

from assistants.drafts import draft_of
from assistants.models import Assistant
from assistants.versions import versions_of
from releases.survey import Standing
from runs.models import Result
from testcases.finding import cases_of

Change = Literal["archived", "deleted", "edited"]


class ChangedCase(BaseModel):
    name: str
    change: Change


class Notices(BaseModel):
    live_tools: list[str] = []
    """Tools that tests call for real."""
    passed_after_failing: list[str] = []
    """Cases that passed only after failing on this same draft."""
    changed_after_failing: list[ChangedCase] = []


def notices_for(assistant: Assistant, standings: Sequence[Standing]) -> Notices:
    return Notices(
        live_tools=[tool.id for tool in draft_of(assistant).tools if tool.case_runs == "live"],
        passed_after_failing=[
            standing.name
            for standing in standings
            if standing.status == "passed" and any(r.status == "failed" for r in standing.results)
        ],
        changed_after_failing=_changed_after_failing(assistant),
    )


def _changed_after_failing(assistant: Assistant) -> list[ChangedCase]:
    """Cases whose last word, since the newest version or on this draft, was a failure."""
    ended = Result.objects.of(assistant.workspace_id).filter(
        assistant=assistant, purpose="ordinary", status__in=["passed", "failed", "errored"]
    )
    newest = versions_of(assistant).order_by("number").last()
    recent = Q(standing=True, id__gt=newest.id) if newest else Q(standing=True)
    rows = ended.filter(recent | Q(spec_hash=assistant.draft_hash)).order_by("id")
    cases = cases_of(assistant).only("name", "hash", "archived")
    by_id = {case.id: case for case in cases}
    by_name = {case.name: case.id for case in cases}

    failures: dict[tuple[UUID, str], str] = {}
    columns = ("test_case_id", "case_name", "case_hash", "status")
    for case_id, name, case_hash, status in rows.values_list(*columns).iterator():
        # An inline case stands for the stored one of its name, if there is one.
        if owner := case_id or by_name.get(name):
            if status == "passed":
                failures.pop((owner, case_hash), None)
            else:
                failures[owner, case_hash] = name

    changed = {}
    for (case_id, case_hash), name in failures.items():
        case = by_id.get(case_id)
        if case is None:
            changed[case_id] = ChangedCase(name=name, change="deleted")
        elif case.archived:
            changed[case_id] = ChangedCase(name=case.name, change="archived")
        elif case.hash != case_hash:
            changed[case_id] = ChangedCase(name=case.name, change="edited")
    return list(changed.values())
