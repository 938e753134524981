"""The gate: whether the draft may be published, and if not, why."""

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
from assistants.versions import published
from engine.errors import Invalid
from engine.wording import counted
from releases.markers import open_suite_runs, queueing_marker
from releases.regressions import Ruling, Status, rulings_against
from releases.survey import Standing, results_on_draft, survey
from runs.models import SuiteRun
from runs.queue.presence import worker_warning
from runs.results.current import Current
from runs.suites.selection import SuiteRequest
from runs.suites.starting import start_suite_run
from testcases.finding import cases_by_id
from workspaces.actors import Actor

State = Literal["open", "not_run", "running", "blocked"]

# After so many tries that someone else's change spoiled, the work is done under the lock.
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
    rulings: Sequence[Ruling]
    results: Mapping[str, Current]
    """All that counts on the draft, by evidence key."""

    @property
    def standings(self) -> list[Standing]:
        return [ruling.standing for ruling in self.rulings]

    @property
    def blocking(self) -> list[Ruling]:
        return [each for status in _BLOCKING for each in self.rulings if each.status == status]

    @property
    def failing(self) -> list[Standing]:
        return [ruling.standing for ruling in self.blocking]

    @property
    def counts(self) -> Counter[str]:
        """By each case's newest result, whatever the policy makes of it."""
        return Counter(standing.status for standing in self.standings)

    @property
    def needs_run(self) -> list[Standing]:
        """What `run_missing` would start."""
        return [ruling.standing for ruling in self.rulings if ruling.needs_run]


class _Overtaken(Exception):
    """Someone else queued runs or changed the draft while the gate was being read."""


def gate_of(assistant: Assistant) -> Gate:
    is_filling = open_suite_runs(assistant).filter(for_gate=True, phase="filling").exists()
    version, results = _held_against(assistant), results_on_draft(assistant)
    standings = survey(assistant, results)
    if version:
        rulings = rulings_against(assistant, version, standings)
    else:
        rulings = [_must_pass(standing) for standing in standings]
    if is_filling:  # The cases that it has yet to queue are as good as running.
        rulings = [
            replace(each, status="running", needs_run=False) if each.needs_run else each
            for each in rulings
        ]
    return Gate(*_state(assistant, rulings), rulings, results)


def run_missing(
    actor: Actor, assistant: Assistant, *, suite_id: UUID | None = None, seen: str | None = None
) -> SuiteRun | None:
    """Starts what the policy still needs to know, unless the draft's hash is not the one `seen`.

    The gate is read outside the lock. The suite run is created only if nothing was queued
    meanwhile, so that two callers pay once.
    """
    attempt = partial(_start_missing, actor, assistant, suite_id, seen)
    for _ in range(TRIES_OUTSIDE_THE_LOCK):
        with suppress(_Overtaken):
            return attempt()
    with editing(assistant):
        return attempt()


def _start_missing(
    actor: Actor, assistant: Assistant, suite_id: UUID | None, seen: str | None
) -> SuiteRun | None:
    def unchanged() -> None:
        if queueing_marker(assistant) != before:
            raise _Overtaken

    before = queueing_marker(assistant)
    if seen not in (None, assistant.draft_hash):
        return None
    missing = [standing.test_case_id for standing in gate_of(assistant).needs_run]
    if not missing:
        return SuiteRun.objects.by_id(actor.workspace.id, filter(None, [suite_id])).first()
    request = SuiteRequest.model_construct(
        test_cases=missing, against="published" if _held_against(assistant) else None
    )
    try:
        return start_suite_run(
            actor, assistant, request, suite_id=suite_id, precondition=unchanged, for_gate=True
        )
    except Invalid as error:
        if error.problems[0].code == "does_not_exist":  # A case was deleted meanwhile.
            raise _Overtaken from None
        raise


def _held_against(assistant: Assistant) -> Version | None:
    """With nothing published there is nothing to regress from, so every case must pass."""
    return published(assistant) if assistant.gate_policy == "no_regressions" else None


def _must_pass(standing: Standing) -> Ruling:
    reason = standing.result.reason if standing.result else ""
    return Ruling(standing, cast(Status, standing.status), reason, not standing.result)


def _state(assistant: Assistant, rulings: Sequence[Ruling]) -> tuple[State, str]:
    cases: dict[str, list[Standing]] = defaultdict(list)
    for ruling in rulings:
        cases[ruling.status].append(ruling.standing)
    if problems := draft_problems(assistant.workspace_id, draft_of(assistant)):
        return "blocked", f"The draft has a problem. {problems[0]}"
    if running := cases["running"]:
        return "running", f"{_cases(running)} still running. {worker_warning() or ''}".strip()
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
    if not rulings:
        return "open", "There are no active cases, so nothing was tested."
    passed = f"{_cases(cases['passed'])} passed on this draft."
    if excused := [
        f"{_cases(cases[status])} {status.replace('_', ' ')}"
        for status in ("flaky", "already_failing")
        if cases[status]
    ]:
        return "open", f"{passed} No regression from {version}: {', '.join(excused)}."
    return "open", passed


def _why_missing(assistant: Assistant, missing: Sequence[Standing]) -> str:
    if all(standing.current.unproved for standing in missing):
        return (
            f"{_cases(missing)} passed without proof, on too few repeats or through an agent that "
            f'was attached with a key that lacks "write": {_names(missing)}.'
        )
    ids = [standing.test_case_id for standing in missing[:1000]]
    ran = cases_by_id(assistant, ids).exclude(last_run_status="idle")
    if ran.filter(last_spec_hash="").count() == len(ids):
        return f"{_cases(missing)} not run since the rules of grading changed: {_names(missing)}."
    if cases_by_id(assistant, ids).exclude(last_run_status="idle", recent=[]).exists():
        return (
            f"{_cases(missing)} not run since the draft, the case or a provider was changed: "
            f"{_names(missing)}."
        )
    return f"{_cases(missing)} not run yet: {_names(missing)}."


def _cases(standings: Sequence[Standing]) -> str:
    return counted(len(standings), "case")


def _names(standings: Sequence[Standing]) -> str:
    shown = ", ".join(f'"{standing.name}"' for standing in standings[:_NAMES_IN_A_REASON])
    more = len(standings) - _NAMES_IN_A_REASON
    return f"{shown} and {more:,} more" if more > 0 else shown
