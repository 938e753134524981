"""Gathers what someone about to publish should know, although it does not shut the gate."""

from typing import Literal
from uuid import UUID

from pydantic import BaseModel

from assistants.drafts import draft_of
from assistants.models import Assistant
from assistants.versions import versions_of
from releases.gate import Gate
from runs.labels.agreement import CheckAgreement, lenient_judges
from runs.results.case_history import histories_of
from testcases.finding import cases_by_id, cases_of
from workspaces.db.bulk import chunks

Change = Literal["archived", "deleted", "edited"]


class ChangedCase(BaseModel):
    name: str
    change: Change


class Notices(BaseModel):
    live_tools: list[str] = []
    """Tests call these tools for real."""
    passed_after_failing: list[str] = []
    """These cases passed only after failing on this same draft."""
    changed_after_failing: list[ChangedCase] = []
    lenient_judges: list[CheckAgreement] = []
    """The gate rests on these judges, which often pass what people failed."""
    unproved: list[str] = []
    """The newest pass of these cases does not count, because the agent was attached with a key that
    lacks `write`, or the case asks for more repeats.
    """


def notices_for(assistant: Assistant, gate: Gate) -> Notices:
    return Notices(
        live_tools=[tool.id for tool in draft_of(assistant).tools if tool.case_runs == "live"],
        passed_after_failing=[
            each.name
            for each in gate.draft_cases
            if each.status == "passed" and each.current.failure
        ],
        changed_after_failing=_changed_after_failing(assistant, gate),
        lenient_judges=lenient_judges(assistant),
        unproved=[each.name for each in gate.draft_cases if each.current.unproved],
    )


def _last_failures(assistant: Assistant, gate: Gate) -> dict[tuple[UUID, str], str]:
    """Map a case's id and hash to its name, for each case whose last result was a failure.

    This covers results on any stored draft since the newest version, or on this draft however it
    was run.
    """
    version = versions_of(assistant).order_by("number").values_list("id", flat=True).last()
    unanswered = histories_of(assistant).filter(failures__isnull=False)
    found = [
        (UUID(result_id), UUID(case_id), case_hash, name)
        for name, failures in unanswered.values_list("case_name", "failures")
        for wording, result_id in failures.items()
        for case_id, case_hash in [wording.split()]
        if version is None or UUID(result_id) > version
    ]
    by_name = {each.name: each.test_case_id for each in gate.draft_cases}
    archived = cases_of(assistant).filter(archived=True).values_list("name", "id")
    by_name = dict(archived) | by_name
    for current in gate.results.values():
        last = current.deciding or current.failure
        # An inline case stands for the stored one of its name, if there is one.
        owner = last and (last.test_case_id or by_name.get(last.case_name))
        if last and owner and last.status not in ("passed", "running"):
            found.append((last.id, owner, last.case_hash, last.case_name))
    return {(case_id, case_hash): name for _, case_id, case_hash, name in sorted(found)}


def _changed_after_failing(assistant: Assistant, gate: Gate) -> list[ChangedCase]:
    unchanged = {(each.test_case_id, each.case_hash) for each in gate.draft_cases}
    failures = {
        wording: name
        for wording, name in _last_failures(assistant, gate).items()
        if wording not in unchanged
    }
    by_id = {
        case.id: case
        for some in chunks([case_id for case_id, _ in failures])
        for case in cases_by_id(assistant, some).only("name", "hash", "archived")
    }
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
