"""The routes that save a run as a case, and give a case as a pytest file."""

from typing import Any
from uuid import UUID

from django.http import HttpResponse

from api.resource import Shape, json_response, operation
from api.resources.cases.cases import CaseOut, CaseResource
from api.resources.runs.runs import RunResource
from engine.schema.base import Strict
from runs.save_as_test import Preview, Saving, preview, save
from testcases.pytest_text import pytest_file


class SavingQuery(Strict):
    dry_run: bool = False
    """Save nothing, and answer 200 with a preview."""


class PreviewOut(Preview, Shape):
    pass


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
