"""Holds the experiment `blame`, which finds the edits since a version that broke each case."""

from typing import Any
from uuid import UUID

from pydantic import BaseModel

from assistants.models import Assistant
from assistants.snapshots import load_spec
from assistants.versions import SpecVersion, target_of
from engine import limits
from engine.errors import Invalid
from engine.experiments.blame import Blamed, BlameSearch
from engine.experiments.edits import Edit, SpecChange
from engine.experiments.plans import Plan, Play
from engine.schema.spec import Spec
from experiments.kinds.searching import Search, SearchKind, SearchResult, check_size
from experiments.models import Experiment
from experiments.requests import ExperimentRequest
from runs.suites.selection import Selection
from workspaces.actors import Actor

# The estimate allows for this many regressed cases, and for this many runs on each.
_REGRESSED, _RUNS_EACH = 5, 40


class BlamedCase(BaseModel):
    name: str
    edits: list[Edit]
    """Together these edits break the case. No edits means that it is undecided."""
    reason: str
    """This says why it is undecided, or gives the counts of the fresh runs that confirmed it."""
    run: UUID | None
    """This run failed with only those edits made."""
    undoing_mends: bool | None
    """This is false if the case still fails without those edits, since another breaks it too."""


class BlameResult(SearchResult):
    against_version: int
    edits: int
    """The change since that version was split into this many edits."""
    cases: list[BlamedCase]
    """This lists the cases that do not pass."""


class _BlameSearch(Search):
    def __init__(self, experiment: Experiment) -> None:
        super().__init__(experiment)
        version = load_spec(experiment.workspace_id, experiment.setup["against_hash"])
        self._change = _change(version, self.spec)
        self._search = BlameSearch(
            cases=len(self.names), edits=len(self._change.edits), min_pass_rates=self.min_pass_rates
        )

    def plan(self) -> Plan[None]:
        return self._search.plan()

    def variant(self, play: Play) -> Spec:
        is_whole = len(play.changes) == len(self._change.edits)
        return self.spec if is_whole else self._change.with_edits(play.changes)

    def result(self) -> dict[str, Any]:
        return BlameResult(
            against_version=self.experiment.setup["against_version"],
            edits=len(self._change.edits),
            cases=[self._case(*each) for each in sorted(self._search.blamed.items())],
        ).model_dump(mode="json")

    def _case(self, case: int, blamed: Blamed) -> BlamedCase:
        reason, run = blamed.reason, None
        if found := blamed.confirmation:
            these = "this edit" if len(blamed.edits) == 1 else "these edits together"
            reason = (
                f"It passed {found.broken.passed} of {found.broken.runs} fresh runs with {these}, "
                f"and {found.sound.passed} of {found.sound.runs} without."
            )
            run = UUID(found.failing_run) if found.failing_run else None
        return BlamedCase(
            name=self.names[case],
            edits=[self._change.edits[number] for number in sorted(blamed.edits)],
            reason=reason,
            run=run,
            undoing_mends=blamed.undoing_mends,
        )


class Blame(SearchKind):
    search = _BlameSearch

    def estimate(
        self, assistant: Assistant, request: ExperimentRequest, spec: Spec, selection: Selection
    ) -> int:
        check_size(selection)
        version = _version(assistant, request)
        edits = len(_change(version.spec, spec).edits)
        if not edits:
            message = f"The assistant is the same as in version {version.number}."
            raise Invalid.at("against", f"{message} There is no edit to blame.", "unchanged")
        if edits > limits.EXPERIMENT_CHANGES:
            message = f"{edits:,} edits were made since version {version.number}."
            raise Invalid.at("against", f"{message} This takes {limits.EXPERIMENT_CHANGES}.")
        return len(selection) + _RUNS_EACH * min(len(selection), _REGRESSED)

    def start(
        self, actor: Actor, experiment: Experiment, request: ExperimentRequest, selection: Selection
    ) -> None:
        version = _version(experiment.assistant, request)
        experiment.setup |= {"against_hash": version.hash, "against_version": version.number}
        super().start(actor, experiment, request, selection)


def _change(version: Spec, spec: Spec) -> SpecChange:
    """Split the change into edits. As under `against`, the version plays in the newer sandbox."""
    sandbox, target = spec.sandbox, version.target
    if sandbox and target.takes_stubs and not (sandbox.attached and target.runs_in_users_process):
        version = Spec.model_validate(version.dump() | {"sandbox": sandbox.dump()})
    return SpecChange(version, spec)


def _version(assistant: Assistant, request: ExperimentRequest) -> SpecVersion:
    return target_of(assistant, request.against or "published", "against")
