"""Handles the bench's posts, and answers with a stream of events or an error in the API's shape."""

from collections.abc import AsyncIterator, Callable
from functools import wraps
from typing import Any
from uuid import UUID

from django.http import HttpResponseBase
from django.urls import reverse

from api.deferred import DeferredResponse
from api.errors import response_for
from api.events import STILL_HERE, event, event_stream
from assistants.models import Assistant
from assistants.uploads import store_upload
from dashboard.access import PageRequest, View, page
from dashboard.bench.showing import bench_conversation, spec_at
from dashboard.nested.node import as_posted
from engine.errors import Invalid
from engine.formats.json_text import read_json
from runs.models import Conversation, Exchange, Run
from runs.production.requests import (
    MessageBody,
    PauseAnswer,
    ResumeTurn,
    RunAgain,
    SendMessage,
    TurnRequest,
)
from runs.production.turns import LiveTurn
from workspaces.errors import Conflict, NotFound

_MEDIA = ("image", "audio", "video")


def _streamed(read: Callable[..., TurnRequest]) -> View:
    """Claim the turn that `read` asks for. It sets `request.assistant` if the URL names none."""

    @wraps(read)
    def view(request: PageRequest, **arguments: Any) -> HttpResponseBase:
        try:
            turn = LiveTurn(request.actor, read(request, **arguments)).claim()
        except (Invalid, Conflict, NotFound) as error:
            return response_for(error)
        slug = request.assistant.slug
        address = reverse("bench-conversation", args=[slug, turn.conversation_id])

        async def produce() -> HttpResponseBase:
            await turn.start(stream=True)
            return event_stream(_events(turn, address))

        return DeferredResponse(produce)

    return view


async def _events(turn: LiveTurn, address: str) -> AsyncIterator[bytes]:
    yield event({"address": address, "conversation": turn.conversation_id, "run": turn.run_id})
    async for news in turn.events():
        if isinstance(news, str):
            yield event({"text": news}) if news else STILL_HERE


@page(post="write")
@_streamed
def say(request: PageRequest, assistant: Assistant) -> TurnRequest:
    posted, content = request.POST, _content(request)
    target = {"conversation_id": posted.get("conversation") or None}
    message = MessageBody.parse({"content": content, "variables": _typed(request, "var.")} | target)
    if message.conversation_id:
        conversation = bench_conversation(assistant, message.conversation_id)
        version, earlier = conversation.version, conversation.variables
    else:
        version, earlier = posted.get("version", "draft"), {}
    changed = _changed(message.variables, spec_at(assistant, version).variables | earlier)
    message = MessageBody.parse(
        {"content": content, "variables": changed, "version": version} | target
    )
    return SendMessage(assistant.slug, message, source="bench", real_tools="real_tools" in posted)


@page(post="write", of=Run)
@_streamed
def run_again(request: PageRequest, id: UUID) -> TurnRequest:
    request.assistant = Run.objects.find(request.actor.workspace, "assistant", id=id).assistant
    first = Exchange.objects.find(request.actor.workspace, "conversation", id=id)
    defaults = spec_at(request.assistant, first.conversation.version).variables
    known = defaults | (first.bookmark or {}).get("variables", {})
    changed = _changed(_typed(request, "var."), known)
    return RunAgain(id, real_tools="real_tools" in request.POST, variables=changed)


@page(post="write", of=Conversation)
@_streamed
def answer(request: PageRequest, id: UUID) -> TurnRequest:
    found = Conversation.objects.find(request.actor.workspace, "assistant", id=id, source="bench")
    request.assistant, posted = found.assistant, request.POST
    given: dict[str, Any]
    match posted.get("answer"):
        case "approve" | "decline" as choice:
            given = {"approve": choice == "approve"}
        case "inputs":
            given = {"inputs": {key: v for key, v in _typed(request, "input.").items() if v}}
        case "result":
            given = {"result": _result(as_posted(posted.get("result", "")))}
        case _:
            raise Invalid.at("answer", "Must be approve, decline, inputs or result.")
    pending = {"pending": posted.get("pending", "")}
    return ResumeTurn(id, PauseAnswer.parse(pending | given), real_tools="real_tools" in posted)


def _changed(typed: dict[str, str], known: dict[str, str]) -> dict[str, str]:
    """Keep the variables that were edited. An empty one without a default stays missing."""
    return {key: text for key, text in typed.items() if text != known.get(key, "")}


def _typed(request: PageRequest, prefix: str) -> dict[str, str]:
    names = (name for name in request.POST if name.startswith(prefix))
    return {name.removeprefix(prefix): as_posted(request.POST.get(name, "")) for name in names}


def _content(request: PageRequest) -> str | list[dict[str, str]]:
    text, parts = as_posted(request.POST.get("message", "")), []
    for file in request.FILES.getlist("files"):
        upload = store_upload(request.actor.workspace.id, file)
        kind = upload.mime_type.partition("/")[0]
        part = {"file_uri": upload.file_uri, "mime_type": upload.mime_type}
        parts.append({"type": kind if kind in _MEDIA else "url"} | part)
    if not parts:
        return text
    return [{"type": "text", "text": text}, *parts] if text.strip() else parts


def _result(text: str) -> Any:
    try:
        return read_json(text)
    except ValueError:
        return text
