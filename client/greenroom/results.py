"""Defines the server's responses as typed objects. Each keeps the whole response in `data`."""

from dataclasses import dataclass, field, fields, is_dataclass
from decimal import Decimal
from types import UnionType
from typing import Any, Literal, TypeVar, get_args, get_origin

Status = Literal["queued", "running", "passed", "failed", "errored", "cancelled"]
R = TypeVar("R", bound="_Record")


@dataclass(frozen=True)
class _Record:
    data: dict[str, Any] = field(repr=False, compare=False)


def read(kind: type[R], data: dict[str, Any]) -> R:
    """Build a typed object from a response. Fields that a newer server adds stay in `data`."""
    return kind(data, **{f.name: _typed(f.type, data.get(f.name)) for f in fields(kind)[1:]})


def _typed(kind: Any, value: Any) -> Any:
    if value is None:
        return None
    if get_origin(kind) is list:
        return [_typed(get_args(kind)[0], item) for item in value]
    for each in get_args(kind) if get_origin(kind) is UnionType else [kind]:
        if isinstance(each, type) and is_dataclass(each):
            return read(each, value)  # type: ignore[type-var]
    return Decimal(value) if Decimal in get_args(kind) else value


@dataclass(frozen=True)
class Usage(_Record):
    """Counts tokens and cost. None means that a value is unknown, not that it is 0."""

    input_tokens: int | None
    output_tokens: int | None
    cost: Decimal | None
    """The cost in US dollars."""


@dataclass(frozen=True)
class Counts(_Record):
    """These numbers count cases, not repeats."""

    total: int
    pending: int
    passed: int
    failed: int
    errored: int
    cancelled: int


@dataclass(frozen=True)
class Evaluation(_Record):
    name: str
    outcome: Literal["passed", "failed", "errored"]
    score: float | None
    expected: str
    what_happened: str


@dataclass(frozen=True)
class _Played(_Record):
    id: str
    status: Status
    reason: str
    usage: Usage
    url: str


@dataclass(frozen=True)
class SuiteRun(_Played):
    assistant: str
    counts: Counts
    verdict: dict[str, Any] | None
    warnings: list[str]
    warned: int
    """How many cases have warnings of their own."""
    diagnosis: dict[str, Any] | None = None
    """If a schedule started it, this names the cases that dropped and those that are flaky."""


@dataclass(frozen=True)
class Firing(_Record):
    suite_run: str
    due_at: str | None
    fired_at: str
    status: Status
    reason: str
    diagnosis: dict[str, Any] | None


@dataclass(frozen=True)
class Schedule(_Record):
    id: str
    assistant: str
    cron: str
    timezone: str
    suite_run: dict[str, Any]
    enabled: bool
    description: str
    """The cron line in words."""
    next_at: str | None
    last_firing: Firing | None
    warnings: list[str]
    """What would keep the next firing from playing."""
    url: str


@dataclass(frozen=True)
class Experiment(_Record):
    id: str
    assistant: str
    status: Literal["running", "finished", "errored", "cancelled"]
    reason: str
    """This says why it errored, or that it stopped early at `max_runs`."""
    runs: int
    estimated_runs: int
    max_runs: int
    usage: Usage
    result: dict[str, Any]
    warnings: list[str]
    url: str


@dataclass(frozen=True)
class Result(_Played):
    """One case's verdict in a suite run. The counts are of its repeats."""

    name: str
    repeats: int
    passed: int
    failed: int
    errored: int
    run: str
    """The id of the run to read first, to which `output` and `evaluations` belong."""
    output: str | None
    evaluations: list[Evaluation]
    ending: str | None
    warnings: list[str]
    """Reasons to doubt the verdict, from all its repeats."""


@dataclass(frozen=True)
class Run(_Played):
    ending: str | None
    output: str | None
    evaluations: list[Evaluation]
    turns: list[dict[str, Any]]
    regraded_from: str | None = None
    """The id of the run that played the conversation, if this run only graded it again."""


@dataclass(frozen=True)
class ListedRun(_Played):
    """A run without its turns, which `Client.get_run` reads."""

    assistant: str
    source: str
    name: str | None
    """The case's name, if the run is a test's."""
    ending: str | None
    output: str | None
    evaluations: list[Evaluation]
    created_at: str


@dataclass(frozen=True)
class Version(_Record):
    number: int
    hash: str


@dataclass(frozen=True)
class Reply(_Record):
    content: str | None
    run: str
    conversation_id: str | None
    usage: Usage
    pending: dict[str, Any] | None
