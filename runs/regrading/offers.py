"""Finds the cases of which only the checks have changed, so that grading again can be offered."""

from collections.abc import Collection, Sequence
from functools import cache
from uuid import UUID

from assistants.models import Assistant
from assistants.snapshots import load_spec
from assistants.versions import SpecVersion
from runs.models import Result
from runs.queue.enqueue import stored_entries
from runs.regrading.keys import spec_play_key
from runs.regrading.sources import CaseToRun, find_sources
from runs.results.case_history import histories_of
from testcases.finding import active_cases
from workspaces.db.bulk import chunks


def stored_cases_to_run(assistant: Assistant, ids: Sequence[UUID]) -> list[CaseToRun]:
    entries = (entry for some in chunks(ids) for entry in stored_entries(assistant, some))
    return [CaseToRun(entry.case, entry.hash, entry.test_case_id) for entry in entries]


def regradable(
    assistant: Assistant,
    target: SpecVersion,
    stored: Collection[UUID] | None = None,
    inline: Sequence[CaseToRun] = (),
    repeats: int | None = None,
) -> list[CaseToRun]:
    """List the cases whose conversations still stand, but have no verdict by today's checks.

    `stored` narrows the active cases. Only those that differ from their last result are parsed.
    """
    last_ids = histories_of(assistant).values("last_result_id")
    results = Result.objects.of(assistant.workspace_id).filter(id__in=last_ids)
    rows = results.values_list("case_name", "spec_hash", "case_hash", "status")
    last = {name: rest for name, *rest in rows}

    @cache
    def plays_alike(spec_hash: str) -> bool:
        earlier = load_spec(assistant.workspace_id, spec_hash)
        return spec_play_key(earlier) == spec_play_key(target.spec)

    def may_qualify(name: str, case_hash: str) -> bool:
        if name not in last:
            return True  # It may have been renamed since it ran.
        spec_hash, last_hash, status = last[name]
        if spec_hash != target.hash:
            return plays_alike(spec_hash)
        return last_hash != case_hash or status == "errored"

    if not last:
        return []
    chosen = None if stored is None else set(stored)
    ids = [
        case_id
        for case_id, name, case_hash in active_cases(assistant).values_list("id", "name", "hash")
        if (chosen is None or case_id in chosen) and may_qualify(name, case_hash)
    ]
    cases = [each for each in inline if may_qualify(each.case.name, each.hash)]
    cases += stored_cases_to_run(assistant, ids)
    sources = find_sources(assistant, target, cases, repeats) if cases else {}
    return [c for c in cases if c.case.name in sources and not sources[c.case.name].is_duplicate]
