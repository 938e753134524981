"""Finds the stored conversations that can be graded in place of playing a case.

They are always all the repeats of the case's newest played result. If that result cannot be used,
the case is played: going back to an older one would be a way to choose among conversations.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import Max, Q, QuerySet, TextField
from django.db.models.functions import Cast

from assistants.models import Assistant
from assistants.versions import SpecVersion
from engine.schema.case import Case
from runs.baselines.history import CUT_OFF
from runs.models import Result, Run, Transcript
from runs.regrading.keys import CheckKeys, check_keys, play_key
from runs.results.evidence import Evidence, EvidenceKeys
from workspaces.db.bulk import chunks

_CASES_AT_ONCE = 200
_COLUMNS = (
    *("id", "played_in", "evidence_key", "status", "repeats"),
    *("passed", "failed", "trusted", "check_keys"),
)


class CaseToRun(NamedTuple):
    case: Case
    hash: str
    test_case_id: UUID | None = None
    baseline: Any = None


class StoredRun(NamedTuple):
    graded: UUID
    """The run whose log and results are read."""
    played: UUID
    """The run that played the conversation. It differs if `graded` was itself graded again."""


@dataclass(frozen=True)
class Source:
    """The conversations of one played result, as they were last graded."""

    played_in: UUID
    runs: Sequence[StoredRun]
    trusted: bool = True
    is_duplicate: bool = False
    """These conversations have a verdict under today's evidence key already."""
    old_keys: CheckKeys = ()
    new_keys: CheckKeys = ()


def find_sources(
    assistant: Assistant, target: SpecVersion, cases: Sequence[CaseToRun], repeats: int | None
) -> dict[str, Source]:
    """Map the name of each case that can be graded again to its conversations."""
    keys, found = EvidenceKeys(assistant, target), {}
    for some in chunks(cases, _CASES_AT_ONCE):
        evidence = {each.case.name: keys.of(each.case, each.hash, each.baseline) for each in some}
        played = _newest_played(assistant, target, some, evidence)
        gradings = _gradings(assistant, played.values())
        choices = {
            name: _best_first(gradings[played_in], evidence[name])
            for name, played_in in played.items()
        }
        # The played result itself is the last resort, so that two candidates bound the reading.
        wanted = {*played.values(), *(rows[0].id for rows in choices.values() if rows)}
        whole = _whole_runs(assistant.workspace_id, wanted)
        for case in (each.case for each in some if each.case.name in played):
            name, rows = case.name, gradings[played[case.name]]
            original = next(row for row in rows if row.played_in is None)
            if original.status == "running" or original.repeats < (repeats or case.repeats):
                continue
            candidates = (*choices[name][:1], original)
            if row := next((r for r in candidates if len(whole[r.id]) == original.repeats), None):
                found[name] = Source(
                    original.id,
                    whole[row.id],
                    trusted=original.trusted and row.trusted,
                    is_duplicate=any(_counts_under(each, evidence[name]) for each in rows),
                    old_keys=row.check_keys or (),
                    new_keys=check_keys(target.spec, case, evidence[name]),
                )
    return found


def whole_runs(runs: QuerySet[Run]) -> QuerySet[Run]:
    """Keep the runs whose conversation was played to its end."""
    return runs.filter(status__in=["passed", "failed", "errored"], ending__isnull=False).exclude(
        ending__in=CUT_OFF
    )


def with_logs(workspace_id: UUID, run_ids: Sequence[UUID]) -> set[UUID]:
    """Return the runs whose log has not expired."""
    stored = (Transcript.objects.by_id(workspace_id, ids) for ids in chunks(run_ids))
    return {id for some in stored for id in some.exclude(log=None).values_list("id", flat=True)}


def _ordinary(assistant: Assistant) -> QuerySet[Result]:
    return Result.objects.of(assistant.workspace_id).filter(assistant=assistant, purpose="ordinary")


def _newest_played(
    assistant: Assistant,
    target: SpecVersion,
    cases: Sequence[CaseToRun],
    evidence: dict[str, Evidence],
) -> dict[str, UUID]:
    """Find each case's newest result that was played as it would be today.

    A case is known by its id or, where a suite file's case is on either side, by its name.
    """
    keys = {c.case.name: play_key(target.spec, c.case, evidence[c.case.name]) for c in cases}
    names = [name for each in cases for name in (each.case.name, *each.case.previous_names)]
    ids = [each.test_case_id for each in cases if each.test_case_id]
    rows = (
        _ordinary(assistant)
        .filter(Q(case_name__in=names) | Q(test_case__in=ids))
        .filter(play_key__in=set(keys.values()), played_in=None)
        .exclude(status="cancelled", failed=0)
        .values_list("play_key", "test_case_id", "case_name")
        .annotate(newest=Max(Cast("id", TextField())))
    )
    by_owner: dict[tuple[str, object], list[tuple[UUID, UUID | None]]] = defaultdict(list)
    for key, case_id, name, newest in rows:
        for owner in filter(None, (case_id, name)):
            by_owner[key, owner].append((UUID(newest), case_id))

    def own(each: CaseToRun) -> Iterator[UUID]:
        for owner in (each.test_case_id, each.case.name, *each.case.previous_names):
            for result_id, case_id in by_owner.get((keys[each.case.name], owner), ()):
                if case_id is None or each.test_case_id in (None, case_id):
                    yield result_id

    return {each.case.name: last for each in cases if (last := max(own(each), default=None))}


def _gradings(assistant: Assistant, played: Iterable[UUID]) -> dict[UUID, list[Any]]:
    """List each played result together with those that graded its conversations again."""
    ids, by_original = list(played), defaultdict(list)
    again = Result.objects.of(assistant.workspace_id).filter(played_in__in=ids, purpose="ordinary")
    for results in (Result.objects.by_id(assistant.workspace_id, ids), again):
        for row in results.values_list(*_COLUMNS, named=True):
            by_original[row.played_in or row.id].append(row)
    return by_original


def _best_first(rows: Sequence[Any], evidence: Evidence) -> list[Any]:
    """Prefer a grading by today's checks, so that undoing an edit does not ask the judge anew."""
    ended = [row for row in rows if row.status not in ("running", "cancelled")]
    return sorted(ended, key=lambda row: (row.evidence_key == evidence.key, row.id), reverse=True)


def _counts_under(row: Any, evidence: Evidence) -> bool:
    has_verdict = row.status == "running" or row.passed + row.failed > 0
    return bool(row.evidence_key == evidence.key and has_verdict)


def _whole_runs(workspace_id: UUID, result_ids: Iterable[UUID]) -> dict[UUID, list[StoredRun]]:
    runs = whole_runs(Run.objects.of(workspace_id).filter(result__in=result_ids))
    rows = sorted(runs.values_list("id", "regraded_from", "result_id"))
    logged = with_logs(workspace_id, [run_id for run_id, _, _ in rows])
    by_result = defaultdict(list)
    for run_id, regraded_from, result_id in rows:
        if run_id in logged:
            by_result[result_id].append(StoredRun(run_id, regraded_from or run_id))
    return by_result
