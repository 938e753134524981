"""The policy `no_regressions`: what the trials on this draft make of each case's standing."""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from typing import Literal, cast
from uuid import UUID

from assistants.models import Assistant, Version
from releases.against.trials import trials_by_key
from releases.models import Trial
from releases.survey import Standing
from runs.models import SuiteRun

Status = Literal[
    "not_run", "running", "passed", "failed", "errored",
    "unexamined", "regressed", "undecided", "new_failing", "flaky", "already_failing",
]  # fmt: skip


@dataclass(frozen=True)
class Ruling:
    """What one case means for the gate."""

    standing: Standing
    status: Status
    reason: str = ""
    needs_run: bool = False
    """Running it could settle it."""
    checks: Sequence[str] = ()
    """The checks that got worse."""

    @property
    def run(self) -> UUID:
        """The run to read, for a case that has any: its error, else its newest failure."""
        failure = self.standing.current.failure
        result = failure if failure and self.status != "errored" else self.standing.result
        return cast(UUID, result.run_id)


def rulings_against(
    assistant: Assistant, version: Version, standings: Sequence[Standing]
) -> list[Ruling]:
    trials = trials_by_key(assistant, assistant.draft_hash, version.hash)
    deciding = SuiteRun.objects.of(assistant.workspace_id).filter(
        assistant=assistant, spec_hash=assistant.draft_hash, finished_at=None
    )
    going = set(deciding.filter(against_version=version.number).values_list("id", flat=True))
    return [_ruling(each, trials.get(each.evidence_key, []), going) for each in standings]


def _ruling(standing: Standing, trials: Sequence[Trial], going: Set[UUID]) -> Ruling:
    """Any failure on this content counts, however often the case has passed since.

    `going` holds the suite runs against the version that have not ended.
    """
    current = standing.current
    for trial in trials:
        if trial.condemns:
            return Ruling(standing, cast(Status, trial.outcome), trial.reason, checks=trial.checks)
    if standing.status == "not_run":
        return Ruling(standing, "not_run", needs_run=True)
    if standing.status == "running":
        return Ruling(standing, "running")
    if standing.status == "errored":
        return Ruling(standing, "errored", standing.result.reason, needs_run=True)
    if not trials and not current.failure:
        return Ruling(standing, "passed")
    if any(
        each and each.suite_run_id in going for each in (*trials, current.failure, standing.result)
    ):
        return Ruling(standing, "running")
    if not trials or not trials[-1].outcome:
        return Ruling(standing, "unexamined", needs_run=True)

    latest = trials[-1]
    if latest.cut_short:
        return Ruling(standing, "undecided", latest.reason, needs_run=True, checks=latest.checks)
    if any(t.outcome == "flaky" for t in trials) or current.success:
        return Ruling(standing, "flaky", latest.reason)
    return Ruling(standing, "new_failing" if latest.is_new else "already_failing", latest.reason)
