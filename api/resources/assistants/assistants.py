"""The routes that create, read, change and delete assistants and their drafts."""

from datetime import datetime
from typing import Annotated, Any
from uuid import UUID

from django.http import HttpResponse
from pydantic import PlainSerializer

from api.paging import Paging, page, page_of
from api.resource import Resource, Shape, json_response, operation
from assistants import drafts
from assistants.drafts import AssistantSettings, GatePolicy, draft_of
from assistants.models import Assistant
from assistants.readiness import Readiness, draft_problems
from assistants.snapshots import document_warnings
from assistants.versions import published
from engine.errors import Problem
from engine.money import Money
from engine.schema.spec import Spec
from runs.removal import delete_assistant

# Proxies refuse a response whose headers take more than a few kilobytes.
_WARNINGS_IN_HEADER = 10

# A Spec is returned without its defaults, which is the form that is hashed.
WrittenSpec = Annotated[Spec, PlainSerializer(Spec.dump, return_type=dict[str, Any])]


class AssistantOut(Shape):
    id: UUID
    slug: str
    name: str
    draft: WrittenSpec
    """The draft, which is a Spec."""
    draft_hash: str
    published_version: int | None
    gate_policy: GatePolicy
    run_budget: Money | None
    problems: list[Problem]
    """Faults in the draft that keep it from being run or published."""
    cannot_serve: list[str]
    """Why production calls to the live version fail: a provider or a secret is gone or moved."""
    created_at: datetime


def _shown(assistant: Assistant) -> AssistantOut:
    draft = draft_of(assistant)
    return AssistantOut.model_construct(
        **vars(assistant),
        draft=draft,
        problems=draft_problems(assistant.workspace_id, draft),
        cannot_serve=Readiness(assistant.workspace_id).why_not_served(published(assistant)),
    )


def _based_on(view: Resource) -> str | None:
    tag = view.request.headers.get("If-Match", "*").strip()
    return None if tag == "*" else tag.removeprefix("W/").strip('"')


def _tagged(data: Any, assistant: Assistant) -> HttpResponse:
    return json_response(data, ETag=f'"{assistant.draft_hash}"')


def _with_warnings(view: Resource, sent: Spec, response: HttpResponse) -> HttpResponse:
    """Put the warnings in a header, so that the body can be sent back as it is."""
    if warnings := document_warnings(view.workspace_id, sent):
        response["X-Warning"] = " ".join(warnings[:_WARNINGS_IN_HEADER])
    return response


class Assistants(Resource):
    @operation("read", query=Paging, returns=page_of(AssistantOut))
    def get(self, query: Paging) -> Any:
        """List assistants"""
        rows = Assistant.objects.of(self.workspace_id)
        return page(self, rows, query, lambda found: map(_shown, found))

    @operation("write", body=AssistantSettings, returns=AssistantOut, status=201)
    def post(self, body: AssistantSettings) -> Any:
        """Create an assistant"""
        shown = _shown(drafts.create_assistant(self.actor, body))
        return _with_warnings(self, body.draft, json_response(shown, 201))


class OneAssistant(Resource):
    @operation("read", returns=AssistantOut)
    def get(self, slug: str) -> HttpResponse:
        """Read an assistant"""
        assistant = self.assistant(slug)
        return _tagged(_shown(assistant), assistant)

    @operation("write", body=AssistantSettings, returns=AssistantOut, headers=["If-Match"])
    def put(self, slug: str, body: AssistantSettings) -> HttpResponse:
        """Replace an assistant's settings and draft

        A `gate_policy` or `run_budget` that is left out stays as it is.
        """
        return self._change(slug, {name: getattr(body, name) for name in body.model_fields_set})

    @operation(
        "write", "admin", changes=AssistantSettings, returns=AssistantOut, headers=["If-Match"]
    )
    def patch(self, slug: str, changes: object) -> HttpResponse:
        """Change an assistant

        Changing `gate_policy` needs `admin`, and changing anything else needs `write`.
        """
        if not isinstance(changes, dict) or changes.keys() != {"gate_policy"}:
            self.actor.require("write")
        return self._change(slug, changes)

    @operation("write")
    def delete(self, slug: str) -> None:
        """Delete an assistant, with its cases, versions and runs"""
        delete_assistant(self.actor, self.assistant(slug))

    def _change(self, slug: str, changes: object) -> HttpResponse:
        assistant = self.assistant(slug)
        drafts.update_assistant(self.actor, assistant, changes, based_on=_based_on(self))
        response = _tagged(_shown(assistant), assistant)
        if isinstance(changes, dict) and "draft" in changes:
            return _with_warnings(self, Spec.parse(changes["draft"]), response)
        return response


class Draft(Resource):
    @operation("read", returns=Spec)
    def get(self, slug: str) -> HttpResponse:
        """Read the draft

        The `ETag` is its hash.
        """
        assistant = self.assistant(slug)
        return _tagged(draft_of(assistant).dump(), assistant)

    @operation("write", body=Spec, returns=Spec, headers=["If-Match"])
    def put(self, slug: str, body: Spec) -> HttpResponse:
        """Replace the draft

        With `If-Match`, a draft that has changed since is left alone, and the answer is 412.
        The header `X-Warning` names the uploaded documents that were read as Windows-1252.
        """
        assistant = self.assistant(slug)
        drafts.save_draft(self.actor, assistant, body, based_on=_based_on(self))
        return _with_warnings(self, body, _tagged(draft_of(assistant).dump(), assistant))
