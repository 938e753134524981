"""From a run to a case, and from a case to a pytest file."""

from typing import Any
from uuid import UUID

from django.http import HttpResponse

from api.cases import CaseOut, CaseResource
from api.resource import Shape, json_response, operation
from api.runs import RunResource
from engine.errors import Problem
from engine.play.needs import ModelUse
from engine.schema.base import Strict
from runs.saving import Saving, preview, save
from runs.saving.previews import PlayedOn
from runs.saving.stored_text import StoredText
from testcases.pytest_text import pytest_file


class SavingQuery(Strict):
    dry_run: bool = False
    """Save nothing, and answer 200 with a preview."""


class PreviewOut(Shape):
    stored_text: list[StoredText]
    """What the case would store of a model's words and of production data."""
    case: dict[str, Any]
    """To change it, send it back as `case`."""
    offline: bool
    model_calls: list[ModelUse]
    played_on: PlayedOn
    notes: list[str]
    """`offline`, `model_calls` and `played_on`, as sentences."""
    warnings: list[str]
    problems: list[Problem]
    """What the case names that the draft lacks."""


class SaveAsTest(RunResource, CaseResource):
    @operation(
        "write", body=Saving, query=SavingQuery, returns=CaseOut, status=201, also={200: PreviewOut}
    )
    def post(self, id: UUID, body: Saving, query: SavingQuery) -> Any:
        """Save a turn as a case

        A production or bench run also needs the scope `read`.
        """
        if query.dry_run:
            return json_response(PreviewOut.model_validate(preview(self.run(id), body)))
        return self.shown(save(self.run(id), body).id)


class CaseAsPytest(CaseResource):
    @operation("read", returns="text/x-python")
    def get(self, id: UUID) -> HttpResponse:
        """Get a case as a pytest file

        The header `X-Suggested-Path` says where to put it.
        """
        file = pytest_file(self.case(id))
        headers = {"Content-Type": "text/x-python; charset=utf-8", "X-Suggested-Path": file.path}
        return HttpResponse(file.text, headers=headers)
