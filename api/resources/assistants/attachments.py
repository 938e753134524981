"""The routes behind `greenroom attach`, `--agent`, `--sandbox` and `--checks`."""

import asyncio
from datetime import datetime
from time import monotonic
from typing import Any, Literal
from uuid import UUID

from django.http import HttpResponseBase
from django.utils import timezone

from api.deferred import DeferredResponse
from api.paging import Paging, page, page_of
from api.resource import Resource, Shape, json_response, operation
from engine.schema.answers import AttachedPart
from runs.agents import attachments, polling
from runs.agents.attachments import NewAttachment
from runs.agents.intervals import pause_after
from runs.agents.polling import Answers, Delivery, Poll
from runs.sandboxes.attempts import ended_attempts
from runs.sandboxes.relay import SandboxCall, prepare_call
from workspaces.db.threads import in_thread


class AttachmentOut(Shape):
    id: UUID
    revision: str
    serves: list[AttachedPart]
    takes_unpinned: bool
    framework: str
    concurrency: int
    author: str
    counts_at_gate: bool
    """False if the agent's key lacks `write`. Its results then do not count at the gate."""
    created_at: datetime
    seen_at: datetime


class TurnSandboxOut(Shape):
    run: str
    attached: bool
    """If true, this process holds the sandbox. If false, its calls go to `sandbox-calls`."""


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
    approve: dict[str, bool] = {}
    """These answer the agent's requests for approval, by tool."""
    inputs: dict[str, str] = {}
    """These answer the agent's questions, by name."""
    live_tools: list[str]
    """The tools that run for real where no stub applies."""
    sandbox: TurnSandboxOut | None = None
    """The sandbox answers the calls that no stub or live tool does."""


class CallOut(Shape):
    id: UUID
    type: Literal["sandbox_start", "sandbox_call", "sandbox_end", "check"]
    input: dict[str, Any]
    """A sandbox's call has the body that a sandbox at a URL gets, and the same answer in `result`.
    A check has `function`, `output`, `transcript`, `variables` and `state`, and its `result` is
    `{score, reason}`.
    """


class DeliveryOut(Shape):
    turns: list[AgentTurnOut]
    calls: list[CallOut]
    """These come only to a process that serves a sandbox or checks."""
    dropped: list[UUID]
    """The turns in `holding` that nobody waits for any more."""
    abandoned_sandboxes: list[str]
    """The runs of these `sandboxes` are over, and will send nothing more."""


class SandboxAnswerOut(Shape):
    result: Any = None
    error: str | None = None
    """The tool answered with this error, which the model is to read."""
    failure: str | None = None
    """The sandbox gave no answer, so the turn must be answered with an error."""


class AnswersOut(Shape):
    accepted: list[UUID]
    """The turns whose answers were accepted. The others were already answered, are no longer
    wanted, or belong to another attachment.
    """


class Attachments(Resource):
    @operation("read", "test", query=Paging, returns=page_of(AttachmentOut))
    def get(self, slug: str, query: Paging) -> Any:
        """List the agents that are attached now"""
        attached = attachments.attached_to(self.workspace_id, self.assistant(slug).id)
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
        polling.begin_poll(attachment)
        if body.sandboxes and (ended := ended_attempts(self.workspace_id, body.sandboxes)):
            return Delivery(abandoned_sandboxes=ended)
        end = monotonic() + body.wait
        if (found := polling.fetch(attachment, body)) or not body.wait:
            return found or Delivery()

        async def produce() -> HttpResponseBase:
            while (left := end - monotonic()) > 0:
                quiet = (timezone.now() - attachment.busy_at).total_seconds()
                await asyncio.sleep(min(left, pause_after(quiet)))
                if found := await in_thread(polling.fetch, attachment, body):
                    return json_response(found)
            return json_response(Delivery())

        return DeferredResponse(produce)


class AnswerTurns(Resource):
    @operation("test", body=Answers, returns=AnswersOut)
    def post(self, id: UUID, body: Answers) -> Any:
        """Answer turns

        A turn keeps its first answer, so the request can be repeated.
        """
        attachment = attachments.own_attachment(self.actor, id)
        return AnswersOut(accepted=polling.store_answers(attachment, body.answers))


class SandboxCalls(Resource):
    @operation("test", body=SandboxCall, returns=SandboxAnswerOut)
    def post(self, id: UUID, body: SandboxCall) -> Any:
        """Call a turn's sandbox

        The server passes the call on to the sandbox at the Spec's URL. Do not repeat the request.
        """
        call = prepare_call(attachments.own_attachment(self.actor, id), body)

        async def produce() -> HttpResponseBase:
            return json_response(SandboxAnswerOut(**await call.send()))

        return DeferredResponse(produce)
