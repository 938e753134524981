"""Publishes a draft, and makes an earlier version live again."""

from pydantic import Field

from assistants.drafts import draft_of, editing
from assistants.models import Assistant, Version
from assistants.providers import provider_urls
from assistants.readiness import Readiness
from assistants.versions import published, versions_of
from engine.outbound.addresses import origin_of
from engine.play.needs import providers_used
from engine.schema.base import Strict
from releases.gate import TRIES_OUTSIDE_THE_LOCK, gate_of
from releases.markers import gate_marker
from releases.notices import notices_for
from runs.models import Result
from runs.results.ordering import ordered_id
from webhooks.recording import Event, record_event
from workspaces import audit
from workspaces.actors import Actor
from workspaces.db.bulk import chunks
from workspaces.db.locks import locked
from workspaces.errors import Conflict


class Publication(Strict):
    hash: str | None = Field(None, max_length=100)
    """This is the draft's hash as you last saw it.

    If the draft has changed since, nothing is published.
    """
    note: str = Field("", max_length=2000)


def publish(actor: Actor, assistant: Assistant, publication: Publication) -> Version:
    """Publish the draft if its gate is open, so that exactly what was tested goes live.

    The gate is read outside the lock, and the version is written only if nothing that it read has
    changed. Publishing what is already live returns that version, so a job can be run again.
    """
    for _ in range(TRIES_OUTSIDE_THE_LOCK):
        marker = gate_marker(assistant)
        version = _checked_version(actor, assistant, publication)
        with locked(assistant.workspace_id):
            if gate_marker(assistant) == marker:
                return _store(actor, assistant, version)
    with editing(assistant):
        return _store(actor, assistant, _checked_version(actor, assistant, publication))


def _checked_version(actor: Actor, assistant: Assistant, publication: Publication) -> Version:
    """Return the draft as an unsaved version, or refuse if its gate is not open."""
    if publication.hash not in (None, assistant.draft_hash):
        raise Conflict(
            f"The draft was changed by {assistant.draft_author}: its hash is now "
            f"{assistant.draft_hash}.",
            "draft_changed",
        )
    gate = gate_of(assistant)
    if gate.state != "open":
        raise Conflict(gate.reason, f"gate_{gate.state}")
    failed = [each.result.id for each in gate.draft_cases if each.status != "passed"]
    passed_checks = {
        result.id: {"passed_checks": [name for name, (ok, _) in result.checks.items() if ok]}
        for some in chunks(failed)
        for result in Result.objects.by_id(assistant.workspace_id, some).only("checks")
    }
    return Version(
        workspace_id=assistant.workspace_id,
        assistant=assistant,
        hash=assistant.draft_hash,
        replaced=assistant.published_version,
        author=actor.name,
        note=publication.note,
        origins=_origins(assistant),
        notices=notices_for(assistant, gate).model_dump(),
        results=[
            {
                "name": each.draft_case.name,
                "status": each.draft_case.status,
                "ruling": each.status,
                "run": each.draft_case.result.run_id,
                "case_hash": each.draft_case.case_hash,
                **passed_checks.get(each.draft_case.result.id, {}),
            }
            for each in gate.decisions
        ],
    )


def _store(actor: Actor, assistant: Assistant, version: Version) -> Version:
    if live := live_copy_of_draft(assistant):
        return live
    version.id = ordered_id(assistant.workspace_id)
    version.number = versions_of(assistant).count() + 1
    version.save(force_insert=True)
    _make_live(actor, assistant, version, "version.published")
    return version


def live_copy_of_draft(assistant: Assistant) -> Version | None:
    """Return the live version, if publishing the draft would change nothing."""
    live = published(assistant)
    is_same = live and (live.hash, live.origins) == (assistant.draft_hash, _origins(assistant))
    return live if is_same else None


def restore(actor: Actor, assistant: Assistant, number: int) -> Version:
    """Make an earlier version live. It passed its gate once, so none applies. The draft stays."""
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
    replaced, assistant.published_version = assistant.published_version, version.number
    assistant.save(update_fields=["published_version"])
    audit.record(actor, action, assistant.slug, number=version.number, hash=version.hash)
    if replaced != version.number:
        data = {
            "version": {"number": version.number, "hash": version.hash},
            "replaced": replaced,
            "restored": action == "version.restored",
            "note": version.note,
            "author": actor.name,
        }
        event = Event(data, f"assistants/{assistant.slug}/versions/{version.number}", assistant)
        record_event(assistant.workspace_id, ["version.published"], lambda: event)
