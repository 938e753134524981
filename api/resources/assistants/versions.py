"""The routes that list, compare and restore published versions."""

from datetime import datetime
from typing import Any
from uuid import UUID

from pydantic import Field

from api.paging import Paging, page, page_of
from api.resource import Resource, Shape, operation
from api.resources.assistants.assistants import WrittenSpec
from assistants.models import Assistant, Version
from assistants.snapshots import load_spec
from assistants.versions import VersionChoice, spec_diff, target_of, versions_of
from engine.schema.answers import AttachedPart
from engine.schema.base import Strict
from releases.notices import Notices
from releases.publishing import restore


class VersionOut(Shape):
    id: UUID
    number: int
    hash: str
    live: bool
    replaced: int | None
    """The version that was live when this one was published."""
    author: str
    note: str
    created_at: datetime
    origins: dict[str, str]
    """Where each provider pointed. Production calls no provider that has moved since."""
    notices: Notices


class AdmittingResult(Shape):
    name: str
    status: str
    ruling: str | None = None
    """How the gate classified the result, such as `flaky`. It is null if the version did not record
    that.
    """
    run: UUID


class WholeVersionOut(VersionOut):
    spec: WrittenSpec
    results: list[AdmittingResult]


class DiffQuery(Strict):
    other: VersionChoice | None = Field(None, alias="with")
    """The older version to compare with. By default it is the version before this one."""


class DiffOut(Shape):
    diff: str
    """A unified diff of the two Specs as YAML."""


class AttachedCodeQuery(Strict):
    version: VersionChoice = "published"


class AttachedCodeOut(Shape):
    version: int | None
    """The version's number, or null for the draft."""
    serves: list[AttachedPart]
    """One attached process must hold these parts to play the version."""
    revision: str | None


def shown_version(assistant: Assistant, version: Version) -> VersionOut:
    live = version.number == assistant.published_version
    return VersionOut.model_validate(vars(version) | {"live": live})


def _find(assistant: Assistant, number: int) -> Version:
    return Version.objects.find(assistant.workspace_id, assistant=assistant, number=number)


class Versions(Resource):
    @operation("read", query=Paging, returns=page_of(VersionOut))
    def get(self, slug: str, query: Paging) -> Any:
        """List versions, newest first"""
        assistant = self.assistant(slug)
        rows = versions_of(assistant).order_by("-id")
        return page(self, rows, query, lambda found: [shown_version(assistant, v) for v in found])


class OneVersion(Resource):
    @operation("read", returns=WholeVersionOut)
    def get(self, slug: str, number: int) -> Any:
        """Read a version, with its Spec and the results that admitted it"""
        assistant = self.assistant(slug)
        version = _find(assistant, number)
        return WholeVersionOut(
            **dict(shown_version(assistant, version)),
            spec=load_spec(self.workspace_id, version.hash),
            results=version.results,
        )


class AttachedCode(Resource):
    @operation("read", "test", query=AttachedCodeQuery, returns=AttachedCodeOut)
    def get(self, slug: str, query: AttachedCodeQuery) -> Any:
        """Name the revision of the attached code that plays a version

        A key that may only test needs this to attach the published code beside its own.
        """
        target = target_of(self.assistant(slug), query.version)
        serves, revision = target.spec.attached_process
        return AttachedCodeOut(version=target.number, serves=serves, revision=revision)


class VersionDiff(Resource):
    @operation("read", query=DiffQuery, returns=DiffOut)
    def get(self, slug: str, number: int, query: DiffQuery) -> Any:
        """Compare a version with another, or with the draft"""
        assistant = self.assistant(slug)
        after = load_spec(self.workspace_id, _find(assistant, number).hash)
        other = query.other or number - 1
        before = target_of(assistant, other, "with").spec if other else None
        return DiffOut(diff=spec_diff(before, after))


class RestoreVersion(Resource):
    @operation("write", returns=VersionOut)
    def post(self, slug: str, number: int) -> Any:
        """Make an earlier version live again

        A version whose provider or secret is gone, or has moved, is refused with 409.
        """
        assistant = self.assistant(slug)
        return shown_version(assistant, restore(self.actor, assistant, number))
