"""Finds the Spec that answers a turn, and refuses one that may not be served."""

from dataclasses import dataclass
from functools import lru_cache
from uuid import UUID

from assistants.models import Assistant, Version
from assistants.snapshots import load_spec
from engine.errors import Invalid
from engine.linting.problems import spec_problems
from engine.outbound.addresses import origin_of
from engine.play.caching import per_spec
from engine.play.needs import providers_used
from engine.schema.spec import Spec
from runs.environment import WorkspaceResources
from workspaces.db.lookups import owned_rows
from workspaces.errors import Conflict
from workspaces.models import Workspace

_problems = per_spec(spec_problems, keep=128)
_providers = per_spec(lambda spec: providers_used(spec, None), keep=128)


@dataclass(frozen=True)
class ServedVersion:
    spec: Spec
    hash: str
    number: int | None
    """The draft has no number."""
    resources: WorkspaceResources

    @property
    def providers(self) -> list[str]:
        return list(_providers(self.spec))


def served_version(
    workspace: Workspace, assistant: Assistant, version: str, draft_hash: str = ""
) -> ServedVersion:
    """Look up what a conversation's `version` stands for. A paused turn names its own draft."""
    resources = WorkspaceResources.of(workspace)
    if version == "draft":
        number, spec_hash, origins = None, draft_hash or assistant.draft_hash, {}
    else:
        number = assistant.published_version if version == "published" else int(version)
        if number is None:
            raise Conflict(
                "Nothing is published yet. Publish the draft, or ask for the version draft.",
                "not_published",
            )
        stored = _stored_version(workspace.id, assistant.id, number)
        spec_hash, origins = stored.hash, stored.origins

    spec = load_spec(workspace.id, spec_hash)
    if spec.target.runs_in_users_process:
        raise Conflict(
            "This assistant is an attached agent, which runs in its owner's process and only for "
            "tests. Call it there, or serve it at a URL and set agent.url.",
            "attached_agent",
        )
    if number is None and (problems := _problems(spec)):
        listed = " ".join(map(str, problems[:10]))
        raise Conflict(f"The draft cannot run. {listed}", "draft_problems")
    for name, origin in origins.items():
        provider = resources.providers.get(name)
        if provider is None or origin_of(provider.base_url) != origin:
            raise Conflict(
                f'The provider "{name}" {"has moved to another server" if provider else "is gone"} '
                f"since version {number} was published. Put it back, or test and publish again.",
                "provider_moved",
            )
    return ServedVersion(spec, spec_hash, number, resources)


@lru_cache(maxsize=1024)
def _stored_version(workspace_id: UUID, assistant_id: UUID, number: int) -> Version:
    """Read a published version once, since it never changes."""
    which = {"assistant_id": assistant_id, "number": number}
    for version in owned_rows(Version, workspace_id, only=("hash", "origins"), **which):
        return version
    raise Invalid.at("version", f"There is no version {number}.")
