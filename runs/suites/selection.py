"""Selects the cases that a suite run is asked to play."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Any, Self
from uuid import UUID

from django.db.models import Q
from pydantic import Field, field_validator, model_validator

from assistants.models import Assistant
from assistants.versions import VersionChoice
from engine import limits
from engine.errors import Invalid, Problem
from engine.linting.problems import tools_named
from engine.schema.base import FieldError, Label, Strict
from engine.schema.case import Case
from engine.schema.spec import Spec
from engine.verdicts.baselines import BaselineFile
from runs.results.case_history import histories_of
from testcases.finding import active_cases, cases_by_id, tagged, using_tool
from workspaces.db.bulk import chunks


class SuiteRequest(Strict):
    version: VersionChoice = "draft"
    test_cases: list[UUID] | None = Field(None, max_length=limits.CASES_PER_REQUEST)
    tags: list[Label] = Field([], max_length=100)
    """Only cases with any of these tags are played."""
    tool: Label | None = None
    only_failed: bool = False
    """Only cases whose last run failed or errored are played, even if they were edited since."""
    repeats: int | None = Field(None, ge=1, le=limits.REPEATS)
    """This overrides each case's own number of repeats."""
    against: VersionChoice | None = None
    """This is `published`, or a number.

    Failures are run again on both versions, to tell a regression from luck. With nothing published
    it changes nothing.
    """
    regrade: bool = False
    """A case whose conversation would be played the same way is not played. Its newest stored
    conversations are graded by today's checks."""
    spec: Spec | None = None
    """This Spec is played in place of a stored version, which it leaves untouched."""
    tests: list[Case] | None = None
    """These cases are played in place of the stored ones, which they leave untouched."""
    include_stored: bool = False
    """With `tests`, this also plays the stored cases that have other names."""
    baselines: BaselineFile | None = None
    """These are checked in place of the stored baselines, for the cases that they name."""

    @field_validator("tests", mode="before")
    @classmethod
    def _not_too_many(cls, tests: Any) -> Any:
        if isinstance(tests, list) and len(tests) > limits.CASES_PER_REQUEST:
            raise ValueError(f"At most {limits.CASES_PER_REQUEST:,} cases at once.")
        return tests

    @model_validator(mode="after")
    def _names_one_spec(self) -> Self:
        if self.spec is not None and self.version != "draft":
            raise FieldError("version", "Give either a version or a spec.")
        if self.against == "draft":
            raise FieldError("against", 'Must be "published" or a version\'s number.')
        return self

    @property
    def inline(self) -> bool:
        return any(part is not None for part in (self.spec, self.tests, self.baselines))


@dataclass(frozen=True)
class Selection:
    stored: Sequence[UUID]
    inline: Sequence[Case]
    runs: int

    def __len__(self) -> int:
        return len(self.stored) + len(self.inline)


def select_cases(assistant: Assistant, request: SuiteRequest) -> Selection:
    """Select the cases that meet every filter. Selecting nothing is an error, never a pass."""
    inline = _inline_cases(assistant, request)
    stored = _stored_cases(assistant, request)
    own_repeats = [*stored.values(), *(case.repeats for case in inline)]
    runs = sum(request.repeats or repeats for repeats in own_repeats)
    if not runs:
        raise Invalid.at("test_cases", "No active case matches the selection.", "nothing_selected")
    if runs > limits.RUNS_PER_SUITE_RUN:
        raise Invalid.at(
            "repeats",
            f"That makes {runs:,} runs. A suite run holds {limits.RUNS_PER_SUITE_RUN:,} at most.",
            "too_many",
        )
    return Selection(list(stored), inline, runs)


def _stored_cases(assistant: Assistant, request: SuiteRequest) -> dict[UUID, int]:
    if request.tests is not None and not request.include_stored and request.test_cases is None:
        return {}
    cases = active_cases(assistant)
    if request.tags:
        cases = cases.filter(reduce(or_, map(tagged, request.tags)))
    if request.tool:
        cases = cases.filter(using_tool(request.tool))
    if request.only_failed:
        cases = cases.filter(
            Q(last_run_status="failed") | Q(last_run_status="idle", last_failed=True)
        )
    chosen = None if request.test_cases is None else _known(assistant, request.test_cases)
    replaced = {name for case in request.tests or () for name in (case.name, *case.previous_names)}
    return {
        case_id: repeats
        for case_id, name, repeats in cases.values_list("id", "name", "repeats")
        if name not in replaced and (chosen is None or case_id in chosen)
    }


def _known(assistant: Assistant, ids: Sequence[UUID]) -> set[UUID]:
    known = {
        case_id
        for some in chunks(ids)
        for case_id in cases_by_id(assistant, some).values_list("id", flat=True)
    }
    if problems := [
        Problem(f"test_cases.{place}", "This assistant has no such case.", "does_not_exist")
        for place, case_id in enumerate(ids)
        if case_id not in known
    ]:
        raise Invalid(problems)
    return known


def _inline_cases(assistant: Assistant, request: SuiteRequest) -> list[Case]:
    cases = request.tests or []
    if request.tags:
        cases = [case for case in cases if not set(case.tags).isdisjoint(request.tags)]
    if request.tool and cases:
        stored = active_cases(assistant).filter(using_tool(request.tool))
        using = set(stored.values_list("name", flat=True))
        cases = [case for case in cases if case.name in using or request.tool in tools_named(case)]
    if request.only_failed:
        newest = _newest_statuses(assistant, [case.name for case in cases])
        cases = [case for case in cases if newest.get(case.name) in ("failed", "errored")]
    return cases


def _newest_statuses(assistant: Assistant, names: Sequence[str]) -> dict[str, str]:
    rows = histories_of(assistant).values_list("case_name", "last_status")
    return {
        name: status for some in chunks(names) for name, status in rows.filter(case_name__in=some)
    }
