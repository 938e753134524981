"""Serves experiments: starting, reading and cancelling them, and acting on what they found."""

from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from pydantic import Field

from api.deferred import respond_when
from api.paging import Paging, page, page_of
from api.resource import Resource, Shape, json_response, operation
from api.resources.runs.runs import Waiting
from engine import limits
from engine.errors import Invalid
from engine.logs.run_log import Spend
from engine.schema.base import Label, Strict
from experiments import applying, lifecycle
from experiments.accepting import ChosenProposal, accept_proposals
from experiments.kinds.blame import BlameResult
from experiments.kinds.matrix import MatrixResult
from experiments.kinds.rules import RulesResult
from experiments.kinds.suggest import SuggestResult
from experiments.models import Experiment
from experiments.requests import ExperimentRequest, KindName
from runs.queue.presence import worker_warning
from runs.suites.estimates import Estimate


class ExperimentOut(Shape):
    id: UUID
    assistant: str
    kind: KindName
    status: Literal["running", "finished", "errored", "cancelled"]
    reason: str
    """This says why it errored, or that it stopped early at `max_runs`."""
    runs: int
    """This many runs have ended."""
    estimated_runs: int
    max_runs: int
    usage: Spend
    result: MatrixResult | RulesResult | BlameResult | SuggestResult
    """This is what it has found so far."""
    warnings: list[str]
    author: str
    url: str
    created_at: datetime
    finished_at: datetime | None


class VariantChoice(Strict):
    variant: Label


class EditChoice(Strict):
    case: Label
    edit: int = Field(0, ge=0)
    """This is the edit's place in that case's `edits`."""


class ProposalChoice(Strict):
    proposals: list[ChosenProposal] = Field(min_length=1, max_length=limits.PROPOSALS)


class AcceptedCases(Shape):
    test_cases: list[UUID]


class ChangedDraft(Shape):
    draft_hash: str


class ExperimentResource(Resource):
    def experiment(self, experiment_id: UUID) -> Experiment:
        return Experiment.objects.find(self.workspace_id, "assistant", id=experiment_id)

    def shown(self, experiment: Experiment) -> ExperimentOut:
        warning = None if experiment.finished_at else worker_warning()
        return ExperimentOut.model_validate(
            vars(experiment)
            | {
                "assistant": experiment.assistant.slug,
                "usage": vars(experiment),
                "warnings": [warning] if warning else [],
                "url": self.link(f"/experiments/{experiment.id}"),
            }
        )


class Experiments(ExperimentResource):
    @operation("read", "test", query=Paging, returns=page_of(ExperimentOut))
    def get(self, slug: str, query: Paging) -> Any:
        """List experiments, newest first"""
        rows = lifecycle.experiments_of(self.assistant(slug)).select_related("assistant")
        return page(self, rows, query, lambda found: list(map(self.shown, found)))

    @operation(
        "test",
        body=ExperimentRequest,
        returns=ExperimentOut,
        status=202,
        headers=["Idempotency-Key"],
    )
    def post(self, slug: str, body: ExperimentRequest) -> Any:
        """Start an experiment"""
        assistant = self.assistant(slug)
        with self.once() as new_id:
            started = lifecycle.start_experiment(self.actor, assistant, body, experiment_id=new_id)
        return self.shown(started)


class ExperimentEstimate(Resource):
    @operation("read", "test", body=ExperimentRequest, returns=Estimate)
    def post(self, slug: str, body: ExperimentRequest) -> Any:
        """Estimate an experiment from earlier runs, and start nothing"""
        return lifecycle.estimate_experiment(self.assistant(slug), body)


class OneExperiment(ExperimentResource):
    @operation("read", "test", query=Waiting, returns=ExperimentOut)
    def get(self, id: UUID, query: Waiting) -> Any:
        """Read an experiment's progress and result"""
        experiment = self.experiment(id)
        if experiment.finished_at or not query.wait:
            return self.shown(experiment)
        going = Experiment.objects.by_id(self.workspace_id, [id]).filter(status="running")
        return respond_when(
            lambda: not going.exists(),
            lambda: json_response(self.shown(self.experiment(id))),
            query.wait,
        )


class CancelExperiment(ExperimentResource):
    @operation("test", returns=ExperimentOut)
    def post(self, id: UUID) -> Any:
        """Cancel an experiment, and keep what it has found"""
        return self.shown(lifecycle.cancel_experiment(self.experiment(id)))


class AdoptVariant(ExperimentResource):
    @operation("write", body=VariantChoice, returns=ChangedDraft)
    def post(self, id: UUID, body: VariantChoice) -> Any:
        """Put a matrix variant into the draft"""
        assistant = applying.adopt_variant(self.actor, self.experiment(id), body.variant)
        return ChangedDraft.model_validate(assistant)


class UndoEdit(ExperimentResource):
    @operation("write", body=EditChoice, returns=ChangedDraft)
    def post(self, id: UUID, body: EditChoice) -> Any:
        """Take a blamed edit out of the draft"""
        assistant = applying.undo_edit(self.actor, self.experiment(id), body.case, body.edit)
        return ChangedDraft.model_validate(assistant)


class AcceptProposals(ExperimentResource):
    @operation("write", body=ProposalChoice, returns=AcceptedCases, status=201)
    def post(self, id: UUID, body: ProposalChoice) -> Any:
        """Store proposed cases, with the tag `model-written`"""
        experiment = self.experiment(id)
        try:
            return AcceptedCases(test_cases=accept_proposals(experiment, body.proposals))
        except Invalid as error:
            raise error.under("proposals") from None
