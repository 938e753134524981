"""Publishing a draft, and making an earlier version live again."""

from pydantic import Field

from assistants.drafts import draft_of, editing
from assistants.models import Assistant, Version
from assistants.providers import provider_urls
from assistants.readiness import Readiness
from assistants.versions import published, versions_of
from engine.outbound.addresses import origin_of
from engine.play.needs import providers_used
from engine.schema.base import Strict
from releases.gate import gate_of
from releases.notices import notices_for
from workspaces import audit
from workspaces.actors import Actor
from workspaces.errors import Conflict


class Publication(Strict):
    hash: str | None = Field(None, max_length=100)
    """The draft's hash as you last saw it. If the draft has changed since, nothing is published."""
    note: str = Field("", max_length=2000)


def publish(actor: Actor, assistant: Assistant, publication: Publication) -> Version:
    """One transaction under the lock that every edit takes: what was checked is what goes live.

    Publishing what is already live returns that version, so a job can be run again.
    """
    with editing(assistant):
        if publication.hash not in (None, assistant.draft_hash):
            raise Conflict(
                f"The draft was changed by {assistant.draft_author}: its hash is now "
                f"{assistant.draft_hash}.",
                "draft_changed",
            )
        gate = gate_of(assistant)
        if gate.state != "open":
            raise Conflict(gate.reason, f"gate_{gate.state}")
        if live := live_copy_of_draft(assistant):
            return live
        version = Version.objects.create(
            workspace_id=assistant.workspace_id,
            assistant=assistant,
            number=versions_of(assistant).count() + 1,
            hash=assistant.draft_hash,
            replaced=assistant.published_version,
            author=actor.name,
            note=publication.note,
            origins=_origins(assistant),
            notices=notices_for(assistant, gate.standings).model_dump(),
            results=[
                {
                    "name": each.standing.name,
                    "status": each.standing.status,
                    "ruling": each.status,
                    "run": each.standing.result.run_id,
                    "case_hash": each.standing.case_hash,
                }
                for each in gate.rulings
            ],
        )
        _make_live(actor, assistant, version, "version.published")
    return version


def live_copy_of_draft(assistant: Assistant) -> Version | None:
    """The live version, if publishing the draft would change nothing."""
    live = published(assistant)
    is_same = live and (live.hash, live.origins) == (assistant.draft_hash, _origins(assistant))
    return live if is_same else None


def restore(actor: Actor, assistant: Assistant, number: int) -> Version:
    """It passed its gate once, so it needs none now. The draft is left alone."""
    with editing(assistant):
        version = Version.objects.find(actor.workspace, assistant=assistant, number=number)
        if reasons := Readiness(assistant.workspace_id).why_not_served(version):
            refusal = f"Version {number} cannot be served, so it was not restored."
            raise Conflict(" ".join([refusal, *reasons]), "cannot_serve")
        _make_live(actor, assistant, version, "version.restored")
    return version


def _origins(assistant: Assistant) -> dict[str, str]:
    urls = provider_urls(assistant.workspace_id)
    used = providers_used(draft_of(assistant), None)
    return {name: origin_of(urls[name]) for name in used if name in urls}


def _make_live(actor: Actor, assistant: Assistant, version: Version, action: str) -> None:
    assistant.published_version = version.number
    assistant.save(update_fields=["published_version"])
    audit.record(actor, action, assistant.slug, number=version.number, hash=version.hash)
