"""Turns cases into queued runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.db.models import F
from django.utils import timezone

from assistants.models import Assistant
from assistants.versions import SpecVersion
from engine.grading.grade import checks_of
from engine.schema.case import Case
from runs.models import Lane, Result, Run, SuiteRun
from runs.queue.wake import wake_workers
from runs.regrading.keys import check_keys, play_key
from runs.regrading.sources import Source
from runs.results import last_status
from runs.results.evidence import GRADING_RULES, Evidence, EvidenceKeys
from runs.results.ordering import ordered_ids
from testcases.finding import cases_by_id
from workspaces.db.bulk import Statement, execute, inserts


@dataclass(frozen=True)
class Entry:
    """Holds a case that is about to be queued."""

    case: Case
    hash: str
    snapshot_id: UUID
    test_case_id: UUID | None = None
    baseline: Any = None
    """If set, this is checked in place of the case's present baseline."""
    source: Source | None = None
    """If set, these stored conversations are graded again and the case is not played."""

    def run_count(self, repeats: int | None) -> int:
        return len(self.source.runs) if self.source else repeats or self.case.repeats


def stored_entries(assistant: Assistant, ids: Sequence[UUID]) -> list[Entry]:
    rows = cases_by_id(assistant, ids).values_list(
        "id", "name", "hash", "snapshot_id", "snapshot__body"
    )
    return [
        Entry(Case.model_validate({"name": name, **body}), case_hash, snapshot_id, case_id)
        for case_id, name, case_hash, snapshot_id, body in sorted(rows)
    ]


@dataclass(frozen=True)
class PreparedRuns:
    results: list[last_status.NewResult]
    statements: list[Statement]
    regraded: int


class Queue:
    """Queues runs on one Spec. Hold the workspace's lock for each call but `prepare`.

    Runs can be claimed as soon as they are written, and their suite run can end after `open`.
    """

    def __init__(
        self,
        assistant: Assistant,
        target: SpecVersion,
        suite: SuiteRun | None = None,
        purpose: str = "ordinary",
    ) -> None:
        self._workspace_id = assistant.workspace_id
        self._suite = suite
        self._spec = target.spec
        self._keys = EvidenceKeys(assistant, target)
        self._lanes: dict[str, UUID] = {}
        self._unsaved_lanes: list[Lane] = []
        self._joinable: list[Lane] = []
        self._sets_last_status = (
            purpose == "ordinary"
            and target.hash == assistant.draft_hash
            and not (suite and suite.inline)
        )
        self._shared: dict[str, Any] = {
            "assistant_id": assistant.id,
            "spec_hash": target.hash,
            "version_number": target.number,
            "suite_run_id": suite.id if suite else None,
            "purpose": purpose,
        }

    def join_lanes(self) -> None:
        """Use the lanes that the suite run has already, when another `Queue` began to fill it."""
        lanes = Lane.objects.of(self._workspace_id).filter(
            suite_run_id=self._shared["suite_run_id"]
        )
        self._joinable = list(lanes)

    def add(
        self, entries: Sequence[Entry], *, repeats: int | None = None, run_id: UUID | None = None
    ) -> None:
        """Queue the cases.

        `repeats` overrides their own, and `run_id` is the id for the first run.
        """
        self.write(self.prepare(entries, repeats=repeats, run_id=run_id))

    def prepare(
        self, entries: Sequence[Entry], *, repeats: int | None = None, run_id: UUID | None = None
    ) -> PreparedRuns:
        """Does the part of `add` that needs no lock."""
        results: list[dict[str, Any]] = []
        runs: list[dict[str, Any]] = []
        new: list[last_status.NewResult] = []
        counts = [entry.run_count(repeats) for entry in entries]
        with ordered_ids(self._workspace_id) as next_id:
            ids = [[next_id() for _ in range(1 + count)] for count in counts]
        for entry, count, (result_id, *run_ids) in zip(entries, counts, ids, strict=True):
            evidence = self._keys.of(entry.case, entry.hash, entry.baseline)
            source, keys = entry.source, check_keys(self._spec, entry.case, evidence)
            urls = self._providers_called(entry, evidence)
            providers = ",".join(urls)
            run_ids[0], run_id = run_id or run_ids[0], None
            common = {
                "test_case_id": entry.test_case_id,
                "case_name": entry.case.name,
                "evidence_key": evidence.key,
            }
            results.append(
                common
                | {
                    "id": result_id,
                    "snapshot_id": entry.snapshot_id,
                    "case_hash": entry.hash,
                    "baseline": evidence.baseline,
                    "repeats": count,
                    "short_of_repeats": count < entry.case.repeats,
                    "min_pass_rate": entry.case.min_pass_rate,
                    "run_id": run_ids[0],
                    "play_key": play_key(self._spec, entry.case, evidence),
                    "check_keys": keys if any(keys) else None,
                    "played_in": source.played_in if source else None,
                    "is_duplicate": source.is_duplicate if source else False,
                    "trusted": source.trusted if source else True,
                }
            )
            new.append(last_status.NewResult(result_id, run_ids[0], entry.test_case_id, entry.hash))
            lane_id = self._lane(providers, urls)
            queued = common | {"result_id": result_id, "lane_id": lane_id, "providers": providers}
            stored = source.runs if source else [(None, None)] * count
            runs += [
                queued | {"id": each, "regrade_source": graded, "regraded_from": played}
                for each, (graded, played) in zip(run_ids, stored, strict=True)
            ]
        shared = self._shared
        statements = inserts(
            Result,
            self._workspace_id,
            results,
            sets_last_status=self._sets_last_status,
            evidence_for=shared["spec_hash"] if shared["purpose"] == "ordinary" else None,
            grading_rules=GRADING_RULES,
            **shared,
        )
        statements += inserts(Run, self._workspace_id, runs, status="queued", **shared)
        return PreparedRuns(new, statements, sum(bool(entry.source) for entry in entries))

    def write(self, prepared: PreparedRuns) -> None:
        results = prepared.results
        while self._unsaved_lanes:
            self._unsaved_lanes.pop().save(force_insert=True)
        execute(prepared.statements)
        if self._sets_last_status:
            last_status.mark_running(self._workspace_id, results, self._shared["spec_hash"])
        if self._suite:
            SuiteRun.objects.by_id(self._workspace_id, [self._suite.id]).update(
                unfinished=F("unfinished") + len(results),
                regraded=F("regraded") + prepared.regraded,
            )
        lanes = Lane.objects.by_id(self._workspace_id, self._lanes.values())
        lanes.update(state="open", touched_at=timezone.now())
        wake_workers()

    def open(self) -> None:
        if self._suite:
            SuiteRun.objects.by_id(self._workspace_id, [self._suite.id]).update(phase="playing")

    def _providers_called(self, entry: Entry, evidence: Evidence) -> dict[str, str | None]:
        """Return the providers that the runs wait for. Grading again needs only its checks' own."""
        if entry.source is None:
            return evidence.providers
        roles = {check.role for check in checks_of(self._spec, entry.case) if check.role}
        names = {self._spec.choice(role).provider for role in roles}
        return {name: url for name, url in evidence.providers.items() if name in names}

    def _lane(self, names: str, urls: dict[str, str | None]) -> UUID:
        for lane in self._joinable:
            if lane.providers == urls:
                self._lanes.setdefault(names, lane.id)
        if names not in self._lanes:
            lane = Lane(
                workspace_id=self._workspace_id,
                assistant_id=self._shared["assistant_id"],
                suite_run_id=self._shared["suite_run_id"],
                providers=urls,
            )
            self._lanes[names] = lane.id
            self._unsaved_lanes.append(lane)
        return self._lanes[names]
