"""Applies the policy `no_regressions`, which decides each case from its trials on the draft."""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from typing import Literal, cast
from uuid import UUID

from assistants.models import Assistant, Version
from releases.against.trials import trials_by_key
from releases.draft_cases import DraftCase
from releases.models import Trial
from runs.models import SuiteRun

Status = Literal[
    "not_run", "running", "passed", "failed", "errored",
    "unexamined", "regressed", "undecided", "new_failing", "flaky", "already_failing",
]  # fmt: skip


@dataclass(frozen=True)
class GateDecision:
    """Says whether one case blocks the gate, and why."""

    draft_case: DraftCase
    status: Status
    reason: str = ""
    needs_run: bool = False
    """This is true if running the case could change the decision."""
    checks: Sequence[str] = ()
    """These checks got worse."""

    @property
    def run(self) -> UUID:
        """Return the run that errored, or else the newest that failed.

        The case must have a result.
        """
        failure = self.draft_case.current.failure
        result = failure if failure and self.status != "errored" else self.draft_case.result
        return cast(UUID, result.run_id)


def decisions_against(
    assistant: Assistant, version: Version, draft_cases: Sequence[DraftCase]
) -> list[GateDecision]:
    trials = trials_by_key(assistant, assistant.draft_hash, version.hash)
    deciding = SuiteRun.objects.of(assistant.workspace_id).filter(
        assistant=assistant, spec_hash=assistant.draft_hash, finished_at=None
    )
    going = set(deciding.filter(against_version=version.number).values_list("id", flat=True))
    return [_decision(each, trials.get(each.evidence_key, []), going) for each in draft_cases]


def _decision(draft_case: DraftCase, trials: Sequence[Trial], going: Set[UUID]) -> GateDecision:
    """Decide one case. Any failure on this content counts, however often it has passed since.

    `going` holds the suite runs against the version that have not ended.
    """
    current = draft_case.current
    for trial in trials:
        if trial.blocks_gate:
            return GateDecision(
                draft_case, cast(Status, trial.outcome), trial.reason, checks=trial.checks
            )
    if draft_case.status == "not_run":
        return GateDecision(draft_case, "not_run", needs_run=True)
    if draft_case.status == "running":
        return GateDecision(draft_case, "running")
    if draft_case.status == "errored":
        return GateDecision(draft_case, "errored", draft_case.result.reason, needs_run=True)
    if not trials and not current.failure:
        return GateDecision(draft_case, "passed")
    if any(
        each and each.suite_run_id in going
        for each in (*trials, current.failure, draft_case.result)
    ):
        return GateDecision(draft_case, "running")
    if not trials or not trials[-1].outcome:
        return GateDecision(draft_case, "unexamined", needs_run=True)

    latest = trials[-1]
    if latest.cut_short:
        return GateDecision(
            draft_case, "undecided", latest.reason, needs_run=True, checks=latest.checks
        )
    if any(t.outcome == "flaky" for t in trials) or current.success:
        return GateDecision(draft_case, "flaky", latest.reason)
    return GateDecision(
        draft_case, "new_failing" if latest.is_new else "already_failing", latest.reason
    )
