"""The routes that label judged checks, measure the judges and try others."""

from datetime import datetime
from typing import Any
from uuid import UUID

from api.paging import page_of
from api.resource import Resource, Shape, operation
from api.resources.runs.runs import RunResource
from runs.labels.agreement import Agreement, agreement_of
from runs.labels.labelling import NewLabel, labels_on, set_label
from runs.labels.trials import TrialReport, TrialRequest, adopt, report_of, start_trial
from runs.models import CheckLabel, JudgeTrial, Run
from workspaces.errors import NotFound


class LabelOut(Shape):
    check: str
    outcome: str
    note: str
    judge_outcome: str
    author: str
    labelled_at: datetime


class Adopted(Shape):
    checks: int
    """The draft and the active cases had the tried check this many times."""


def _shown(label: CheckLabel) -> LabelOut:
    return LabelOut.model_validate(vars(label) | {"check": label.name})


class Labels(RunResource):
    @operation("read", returns=page_of(LabelOut))
    def get(self, id: UUID) -> Any:
        """List a run's labels"""
        return {"results": [_shown(label) for label in labels_on(self.run(id))], "next": None}


class OneLabel(RunResource):
    @operation("write", body=NewLabel, returns=LabelOut)
    def put(self, id: UUID, check: str, body: NewLabel) -> Any:
        """Give your own verdict on a judged check"""
        run = Run.objects.find(self.workspace_id, id=id)
        return _shown(set_label(self.actor, run, check, body))

    @operation("write")
    def delete(self, id: UUID, check: str) -> None:
        """Remove a label"""
        run = Run.objects.find(self.workspace_id, id=id)
        if not labels_on(run).filter(name=check).delete()[0]:
            raise NotFound("There is no such label.")


class JudgeAgreement(Resource):
    @operation("read", "test", returns=Agreement)
    def get(self, slug: str) -> Any:
        """Measure the judges against people's labels"""
        return agreement_of(self.assistant(slug))


class JudgeTrials(Resource):
    @operation("test", body=TrialRequest, returns=TrialReport, status=202)
    def post(self, slug: str, body: TrialRequest) -> Any:
        """Try another rubric, threshold or judge model on the labelled runs"""
        return report_of(start_trial(self.assistant(slug), body))


class OneJudgeTrial(Resource):
    @operation("read", "test", returns=TrialReport)
    def get(self, id: UUID) -> Any:
        """Read a trial beside the judge that it would replace"""
        return report_of(JudgeTrial.objects.find(self.workspace_id, id=id))


class AdoptJudgeTrial(Resource):
    @operation("write", returns=Adopted)
    def post(self, id: UUID) -> Any:
        """Write a trial's changes to the draft and the active cases"""
        return Adopted(checks=adopt(self.actor, JudgeTrial.objects.find(self.workspace_id, id=id)))
