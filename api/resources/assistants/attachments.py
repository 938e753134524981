"""The routes behind `greenroom attach` and `--agent`."""

import asyncio
from datetime import datetime
from time import monotonic
from typing import Any
from uuid import UUID

from django.http import HttpResponseBase
from django.utils import timezone

from api.deferred import DeferredResponse
from api.paging import Paging, page, page_of
from api.resource import Resource, Shape, json_response, operation
from runs.agents import attachments, turns
from runs.agents.attachments import NewAttachment
from runs.agents.pace import pause_after
from runs.agents.turns import Answers, Delivery, Poll
from workspaces.db.threads import in_thread


class AttachmentOut(Shape):
    id: UUID
    revision: str
    takes_unpinned: bool
    framework: str
    concurrency: int
    author: str
    counts_at_gate: bool
    """False if the agent's key lacks `write`. Its results then do not count at the gate."""
    created_at: datetime
    seen_at: datetime


class AgentTurnOut(Shape):
    id: UUID
    conversation: str
    turn: int
    messages: list[dict[str, Any]]
    """The whole conversation in OpenAI's form. The last message is the one to answer."""
    variables: dict[str, str]
    stubs: dict[str, Any]
    stub_rules: dict[str, list[dict[str, Any]]]
    """These rules are tried before `stubs`. Each rule's `times` says how many uses it has left."""
    live_tools: list[str]
    """The tools that run for real where no stub applies."""


class DeliveryOut(Shape):
    turns: list[AgentTurnOut]
    dropped: list[UUID]
    """The turns in `holding` that nobody waits for any more."""


class AnswersOut(Shape):
    accepted: list[UUID]
    """The turns whose answers were accepted. The others were already answered, are no longer
    wanted, or belong to another attachment.
    """


class Attachments(Resource):
    @operation("read", "test", query=Paging, returns=page_of(AttachmentOut))
    def get(self, slug: str, query: Paging) -> Any:
        """List the agents that are attached now"""
        attached = attachments.present(self.workspace_id, self.assistant(slug).id)
        return page(self, attached, query, AttachmentOut)

    @operation(
        "test", body=NewAttachment, returns=AttachmentOut, status=201, headers=["Idempotency-Key"]
    )
    def post(self, slug: str, body: NewAttachment) -> Any:
        """Attach an agent

        It stays attached for as long as it keeps polling with the same key.
        """
        assistant = self.assistant(slug)
        with self.once() as id:
            attachment = attachments.attach(self.actor, assistant, body, id=id)
        return AttachmentOut.model_validate(attachment)


class OneAttachment(Resource):
    @operation("test")
    def delete(self, id: UUID) -> None:
        """Detach an agent

        The runs whose turns it has not answered end as errored.
        """
        attachments.detach(attachments.own_attachment(self.actor, id))


class PollTurns(Resource):
    @operation("test", body=Poll, returns=DeliveryOut)
    def post(self, id: UUID, body: Poll) -> Any:
        """Fetch turns to play

        Poll one at a time: a new poll ends the one before it. A 404 means: attach again.
        """
        attachment = attachments.own_attachment(self.actor, id)
        turns.begin_poll(attachment)
        end = monotonic() + body.wait
        if (found := turns.look(attachment, body)) or not body.wait:
            return found or Delivery([], [])

        async def produce() -> HttpResponseBase:
            while (left := end - monotonic()) > 0:
                quiet = (timezone.now() - attachment.busy_at).total_seconds()
                await asyncio.sleep(min(left, pause_after(quiet)))
                if found := await in_thread(turns.look, attachment, body):
                    return json_response(found)
            return json_response(Delivery([], []))

        return DeferredResponse(produce)


class AnswerTurns(Resource):
    @operation("test", body=Answers, returns=AnswersOut)
    def post(self, id: UUID, body: Answers) -> Any:
        """Answer turns

        A turn keeps its first answer, so the request can be repeated.
        """
        attachment = attachments.own_attachment(self.actor, id)
        return AnswersOut(accepted=turns.store_answers(attachment, body.answers))
