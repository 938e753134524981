"""The routes behind `greenroom push` and `greenroom pull`, and the suite file's schema."""

from functools import cache
from typing import Any

import orjson
from django.http import HttpRequest, HttpResponse

from api.resource import Resource, operation
from engine.schema.base import Strict
from testcases.syncing.comparing import SuiteFile
from testcases.syncing.editor_schema import editor_schema
from testcases.syncing.pulling import Pulled, pull
from testcases.syncing.pushing import Pushed, push


class SyncQuery(Strict):
    dry_run: bool = False
    """Say what would change, conflicts too, and change nothing."""


class Push(Resource):
    @operation("write", body=SuiteFile, query=SyncQuery, returns=Pushed)
    def post(self, slug: str, body: SuiteFile, query: SyncQuery) -> Any:
        """Store a suite file's Spec and cases, all or nothing

        It creates the assistant if need be, updates cases by name, and archives those that an
        earlier push held and this one lacks. The answer is 409 if that would overwrite an edit
        made since the last push or pull.
        """
        return push(self.actor, slug, body, dry_run=query.dry_run)


class Pull(Resource):
    @operation("read", body=SuiteFile, query=SyncQuery, returns=Pulled)
    def post(self, slug: str, body: SuiteFile, query: SyncQuery) -> Any:
        """Ask what a suite file must change to match the draft and the cases

        Send what the file holds, or nothing. The answer is 409 if both sides have edited the
        same thing. With a key that may write, a later push may overwrite what was pulled.
        """
        return pull(self.actor, self.assistant(slug), body, dry_run=query.dry_run)


@cache
def _schema() -> bytes:
    return orjson.dumps(editor_schema())


def schema_view(request: HttpRequest) -> HttpResponse:
    """Serve the suite file's JSON Schema.

    It needs no key, since it is the same for every workspace.
    """
    return HttpResponse(_schema(), content_type="application/json")
