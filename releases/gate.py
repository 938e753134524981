"""Computes the gate, which says whether the draft may be published, and if not, why."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, cast
from uuid import UUID

from assistants.drafts import draft_of, editing
from assistants.models import Assistant, Version
from assistants.readiness import draft_problems
from assistants.versions import published, target_of
from engine.errors import Invalid
from engine.wording import counted
from releases.draft_cases import DraftCase, draft_cases_of, results_on_draft
from releases.markers import open_suite_runs, queueing_marker
from releases.regressions import GateDecision, Status, decisions_against
from runs.models import SuiteRun
from runs.queue.delays import delay_warning
from runs.regrading.offers import regradable
from runs.results.current import Current
from runs.suites.selection import SuiteRequest
from runs.suites.starting import start_suite_run
from testcases.finding import cases_by_id
from workspaces.actors import Actor

State = Literal["open", "not_run", "running", "blocked"]

# After concurrent changes have spoiled this many tries, the work is done under the lock.
TRIES_OUTSIDE_THE_LOCK = 3

_NAMES_IN_A_REASON = 3
_BLOCKING = {
    "regressed": "regressed",
    "failed": "failed",
    "new_failing": "never passed since being added or edited",
    "undecided": "could not be decided",
    "errored": "errored, which is no verdict",
}


@dataclass(frozen=True)
class Gate:
    state: State
    reason: str
    decisions: Sequence[GateDecision]
    results: Mapping[str, Current]
    """These are the results that count on the draft, by evidence key."""

    @property
    def draft_cases(self) -> list[DraftCase]:
        return [decision.draft_case for decision in self.decisions]

    @property
    def blocking(self) -> list[GateDecision]:
        return [each for status in _BLOCKING for each in self.decisions if each.status == status]

    @property
    def failing(self) -> list[DraftCase]:
        return [decision.draft_case for decision in self.blocking]

    @property
    def counts(self) -> Counter[str]:
        """Count the cases by the status of their newest result, whatever the policy decides."""
        return Counter(draft_case.status for draft_case in self.draft_cases)

    @property
    def needs_run(self) -> list[DraftCase]:
        """List the cases that `run_missing` would start."""
        return [decision.draft_case for decision in self.decisions if decision.needs_run]


class _ConcurrentChange(Exception):
    """Someone else queued runs or changed the draft while the gate was being read."""


def gate_of(assistant: Assistant) -> Gate:
    is_filling = open_suite_runs(assistant).filter(for_gate=True, phase="filling").exists()
    version, results = _reference_version(assistant), results_on_draft(assistant)
    draft_cases = draft_cases_of(assistant, results)
    if version:
        decisions = decisions_against(assistant, version, draft_cases)
    else:
        decisions = [_must_pass(draft_case) for draft_case in draft_cases]
    if is_filling:  # The cases that it has yet to queue are as good as running.
        decisions = [
            replace(each, status="running", needs_run=False) if each.needs_run else each
            for each in decisions
        ]
    return Gate(*_state(assistant, decisions), decisions, results)


def count_regradable(assistant: Assistant, gate: Gate) -> int:
    """Count the cases that the gate still needs, and of which only the checks have changed."""
    missing = [draft_case.test_case_id for draft_case in gate.needs_run]
    return len(regradable(assistant, target_of(assistant, "draft"), missing)) if missing else 0


def run_missing(
    actor: Actor,
    assistant: Assistant,
    *,
    suite_id: UUID | None = None,
    seen: str | None = None,
    regrade: bool = False,
) -> SuiteRun | None:
    """Run the cases that the gate still needs, unless the draft's hash differs from `seen`.

    The gate is read outside the lock. The suite run is created only if nothing was queued
    meanwhile, so that two callers pay once.
    """
    attempt = partial(_start_missing, actor, assistant, suite_id, seen, regrade)
    for _ in range(TRIES_OUTSIDE_THE_LOCK):
        with suppress(_ConcurrentChange):
            return attempt()
    with editing(assistant):
        return attempt()


def _start_missing(
    actor: Actor, assistant: Assistant, suite_id: UUID | None, seen: str | None, regrade: bool
) -> SuiteRun | None:
    def unchanged() -> None:
        if queueing_marker(assistant) != before:
            raise _ConcurrentChange

    before = queueing_marker(assistant)
    if seen not in (None, assistant.draft_hash):
        return None
    missing = [draft_case.test_case_id for draft_case in gate_of(assistant).needs_run]
    if not missing:
        return SuiteRun.objects.by_id(actor.workspace.id, filter(None, [suite_id])).first()
    request = SuiteRequest.model_construct(
        test_cases=missing,
        regrade=regrade,
        against="published" if _reference_version(assistant) else None,
    )
    try:
        return start_suite_run(
            actor, assistant, request, suite_id=suite_id, precondition=unchanged, for_gate=True
        )
    except Invalid as error:
        if error.problems[0].code == "does_not_exist":  # A case was deleted meanwhile.
            raise _ConcurrentChange from None
        raise


def _reference_version(assistant: Assistant) -> Version | None:
    """Return the version to compare with, or None if every case must pass."""
    return published(assistant) if assistant.gate_policy == "no_regressions" else None


def _must_pass(draft_case: DraftCase) -> GateDecision:
    reason = draft_case.result.reason if draft_case.result else ""
    needs_run = not draft_case.result or draft_case.status == "errored"
    return GateDecision(draft_case, cast(Status, draft_case.status), reason, needs_run)


def _state(assistant: Assistant, decisions: Sequence[GateDecision]) -> tuple[State, str]:
    cases: dict[str, list[DraftCase]] = defaultdict(list)
    for decision in decisions:
        cases[decision.status].append(decision.draft_case)
    if problems := draft_problems(assistant.workspace_id, draft_of(assistant)):
        return "blocked", f"The draft has a problem. {problems[0]}"
    if running := cases["running"]:
        delay = delay_warning(assistant.workspace_id, assistant_id=assistant.id)
        return "running", f"{_cases(running)} still running. {delay or ''}".strip()
    if blocks := [
        f"{_cases(cases[status])} {what}: {_names(cases[status])}."
        for status, what in _BLOCKING.items()
        if cases[status]
    ]:
        return "blocked", " ".join(blocks)
    if missing := cases["not_run"]:
        return "not_run", _why_missing(assistant, missing)
    version = f"version {assistant.published_version}"
    if unexamined := cases["unexamined"]:
        return "not_run", (
            f"{_cases(unexamined)} failed on this draft, and must be run against {version} "
            f"to tell a regression from luck: {_names(unexamined)}."
        )
    if not decisions:
        return "open", "There are no active cases, so nothing was tested."
    passed = f"{_cases(cases['passed'])} passed on this draft."
    if excused := [
        f"{_cases(cases[status])} {status.replace('_', ' ')}"
        for status in ("flaky", "already_failing")
        if cases[status]
    ]:
        return "open", f"{passed} No regression from {version}: {', '.join(excused)}."
    return "open", passed


def _why_missing(assistant: Assistant, missing: Sequence[DraftCase]) -> str:
    if all(draft_case.current.unproved for draft_case in missing):
        return (
            f"{_cases(missing)} passed without proof, on too few repeats or through an agent that "
            f'was attached with a key that lacks "write": {_names(missing)}.'
        )
    ids = [draft_case.test_case_id for draft_case in missing[:1000]]
    ran = cases_by_id(assistant, ids).exclude(last_run_status="idle")
    if ran.filter(last_spec_hash="").count() == len(ids):
        return f"{_cases(missing)} not run since the rules of grading changed: {_names(missing)}."
    with_history = cases_by_id(assistant, ids).exclude(recent=[]).only("recent")
    if ran.exists() or any(case.ran_recently for case in with_history.iterator(100)):
        return (
            f"{_cases(missing)} not run since the draft, the case or a provider was changed: "
            f"{_names(missing)}."
        )
    return f"{_cases(missing)} not run yet: {_names(missing)}."


def _cases(draft_cases: Sequence[DraftCase]) -> str:
    return counted(len(draft_cases), "case")


def _names(draft_cases: Sequence[DraftCase]) -> str:
    shown = ", ".join(f'"{draft_case.name}"' for draft_case in draft_cases[:_NAMES_IN_A_REASON])
    more = len(draft_cases) - _NAMES_IN_A_REASON
    return f"{shown} and {more:,} more" if more > 0 else shown
