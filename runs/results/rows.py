"""Defines the part of a result that is read and changed as its runs end."""

from dataclasses import dataclass, fields
from datetime import datetime
from itertools import starmap
from typing import Self
from uuid import UUID

from django.db.models import QuerySet

from engine.verdicts.check_counts import CheckCounts
from runs.models import Result


@dataclass(slots=True)
class ResultRow:
    """Holds columns of a `Result`, at a fraction of the cost of a model instance."""

    id: UUID
    assistant_id: UUID
    suite_run_id: UUID | None
    test_case_id: UUID | None
    case_name: str
    case_hash: str
    purpose: str
    sets_last_status: bool
    repeats: int
    min_pass_rate: float
    trusted: bool
    short_of_repeats: bool
    evidence_key: str
    evidence_for: str | None
    played_in: UUID | None
    is_duplicate: bool
    status: str
    reason: str
    run_id: UUID
    passed: int
    failed: int
    errored: int
    checks: CheckCounts
    total_ms: int
    finished_at: datetime | None
    input_tokens: int | None
    output_tokens: int | None
    cost: int | None

    @classmethod
    def read(cls, results: QuerySet[Result]) -> list[Self]:
        return list(starmap(cls, results.values_list(*(field.name for field in fields(cls)))))

    @property
    def runs_ended(self) -> int:
        return self.passed + self.failed + self.errored
