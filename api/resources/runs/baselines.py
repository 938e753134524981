"""The routes that read, update and compare an assistant's baselines."""

from typing import Any
from uuid import UUID

from django.http import HttpResponse

from api.resource import Resource, operation
from engine.logs.paths import Mode
from engine.schema.base import Strict
from engine.verdicts.baselines import BaselineFile, file_text
from runs.baselines import building
from runs.baselines.departures import Departures, departures
from runs.baselines.store import baseline_file, load_file


class DepartureQuery(Strict):
    suite_run: UUID | None = None
    """Look only at this suite run."""
    run: UUID | None = None
    """Look only at this run."""
    mode: Mode = "exact"


def _as_file(file: BaselineFile) -> HttpResponse:
    return HttpResponse(file_text(file), content_type="application/json")


class Baselines(Resource):
    @operation("read", "test", returns=BaselineFile)
    def get(self, slug: str) -> Any:
        """Read the baseline file"""
        return _as_file(baseline_file(self.assistant(slug)))

    @operation("write", body=BaselineFile, returns=BaselineFile)
    def put(self, slug: str, body: BaselineFile) -> Any:
        """Replace all baselines with those of a file"""
        return _as_file(load_file(self.actor, self.assistant(slug), body))


class UpdateBaselines(Resource):
    @operation("write", body=building.Rebuild, returns=building.Rebuilt)
    def post(self, slug: str, body: building.Rebuild) -> Any:
        """Rebuild baselines from the newest runs whose other checks passed"""
        return building.rebuild(self.actor, self.assistant(slug), body)


class AcceptVariant(Resource):
    @operation("write", body=building.Acceptance, returns=building.Accepted)
    def post(self, slug: str, body: building.Acceptance) -> Any:
        """Add a run's path to its case's baseline"""
        return building.accept(self.actor, self.assistant(slug), body)


class BaselineDiff(Resource):
    @operation("read", "test", query=DepartureQuery, returns=Departures)
    def get(self, slug: str, query: DepartureQuery) -> Any:
        """List the paths in each case's newest runs that its baseline has not seen"""
        return departures(self.assistant(slug), **dict(query))
