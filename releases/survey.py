"""Each active case beside the result that speaks for it on the present draft."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from assistants.models import Assistant
from assistants.versions import target_of
from engine.schema.case import Case
from runs.evidence import EvidenceKeys
from runs.models import Result
from testcases.finding import active_cases

_WORST_FIRST = ("running", "failed", "errored", "passed")


@dataclass
class Standing:
    test_case_id: UUID
    name: str
    opening: str
    case_hash: str
    evidence_key: str
    repeats: int
    results: list[Any] = field(default_factory=list)
    """Those that count, oldest first, as named tuples of a `Result`'s columns."""

    @property
    def result(self) -> Any:
        return self.results[-1] if self.results else None

    @property
    def status(self) -> str:
        return self.result.status if self.results else "not_run"


def survey(assistant: Assistant) -> list[Standing]:
    standings = list(_active(assistant))
    by_key = _results_by_key(assistant)
    for standing in standings:
        # A pass on fewer repeats than the case asks for proves too little.
        standing.results = [
            result
            for result in by_key.get(standing.evidence_key, [])
            if result.status != "passed" or result.repeats >= standing.repeats
        ]
    return standings


def _results_by_key(assistant: Assistant) -> dict[str, list[Any]]:
    results = (
        Result.objects.of(assistant.workspace_id)
        .filter(assistant=assistant, spec_hash=assistant.draft_hash, purpose="ordinary")
        .exclude(status="cancelled")
        .exclude(vouched=False)
        .order_by("id")
    )
    columns = ("id", "evidence_key", "status", "reason", "run_id", "suite_run_id", "repeats")
    by_key: dict[str, list[Any]] = {}
    for result in results.values_list(*columns, "passed", named=True).iterator():
        history = by_key.setdefault(result.evidence_key, [])
        # Cases that differ only in name share a key. Within a suite run, the worst of them counts.
        if history and result.suite_run_id and history[-1].suite_run_id == result.suite_run_id:
            history[-1] = min(history[-1], result, key=lambda each: _WORST_FIRST.index(each.status))
        else:
            history.append(result)
    return by_key


def _active(assistant: Assistant) -> Iterator[Standing]:
    keys = EvidenceKeys(assistant, target_of(assistant, "draft"))
    rows = active_cases(assistant).values_list("id", "name", "opening", "hash", "snapshot__body")
    for case_id, name, opening, case_hash, body in rows.iterator():
        case = Case.model_validate({"name": name, **body})
        yield Standing(
            case_id, name, opening, case_hash, keys.of(case, case_hash).key, case.repeats
        )
