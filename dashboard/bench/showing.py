"""Renders the bench's page, and the finished turn that replaces a streamed reply."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from django.http import HttpResponseBase
from django.shortcuts import render
from django.utils import timezone

from assistants.models import Assistant
from assistants.versions import VersionChoice, target_of, versions_of
from dashboard.access import PageRequest, page
from dashboard.paging import id_in, paged
from engine.logs.run_log import Turn
from engine.schema.base import Strict
from engine.schema.spec import Spec
from engine.templates import placeholders
from runs.models import Conversation
from runs.production.closing import awaits_grading
from runs.production.reading import SaidTurn, conversations_of, turns_of
from runs.reading import logs

# Each log holds the whole prompt so far, so older turns are shown without their steps.
_TURNS_WITH_STEPS = 30


class _Chosen(Strict):
    version: VersionChoice


@page(get="read")
def start(request: PageRequest, assistant: Assistant) -> HttpResponseBase:
    return render(request, "bench/page.html", _frame(request, None))


@page(get="read", of=Conversation)
def conversation_page(request: PageRequest, assistant: Assistant, id: UUID) -> HttpResponseBase:
    conversation = bench_conversation(assistant, id)
    context, turns = _frame(request, conversation), turns_of(conversation)
    if wanted := id_in(request, "turn"):
        turns = [turn for turn in turns if turn.run == wanted]
    context["turns"] = _with_logs(assistant.workspace_id, turns)
    return render(request, "bench/update.html" if wanted else "bench/page.html", context)


def bench_conversation(assistant: Assistant, id: UUID) -> Conversation:
    return Conversation.objects.find(
        assistant.workspace_id, id=id, assistant=assistant, source="bench"
    )


def spec_at(assistant: Assistant, version: str) -> Spec:
    return target_of(assistant, _Chosen.parse({"version": version}).version).spec


def _frame(request: PageRequest, conversation: Conversation | None) -> dict[str, Any]:
    assistant = request.assistant
    version = conversation.version if conversation else request.GET.get("version", "draft")
    spec = spec_at(assistant, version)
    values = spec.variables | (conversation.variables if conversation else {})
    names = dict.fromkeys([*placeholders(spec.prompt or ""), *spec.variables])
    numbers = versions_of(assistant).order_by("-number").values_list("number", flat=True)
    return {
        "conversation": conversation,
        "version": version,
        "numbers": list(map(str, numbers)),
        "spec": spec,
        "variables": [(name, values.get(name, ""), name not in values) for name in names],
        "page": paged(request, conversations_of(assistant, "bench"), size=30),
    }


def _with_logs(workspace_id: UUID, turns: Sequence[SaidTurn]) -> list[dict[str, Any]]:
    found = logs(workspace_id, [turn.run for turn in turns[-_TURNS_WITH_STEPS:]])
    now, shown = timezone.now(), []
    for said in turns:
        log, result = found.get(said.run), said.result
        bare = Turn(content=said.content)
        if result:
            bare = bare.model_copy(
                update={"reply": result.content, "final_action": result.final_action}
            )
        shown.append(
            {
                "said": said,
                "log": log,
                "turn": _without_idle_guards(log.turns[-1]) if log and log.turns else bare,
                "is_open": said.open_until is not None and said.open_until > now,
                "is_graded_now": log is not None and awaits_grading(log),
                "seconds": int((now - said.created_at).total_seconds()),
            }
        )
    return shown


def _without_idle_guards(turn: Turn) -> Turn:
    """Leave out the guards that allowed the message. The run's own page lists them."""
    steps = [step for step in turn.steps if step.type != "guard" or step.action != "allow"]
    return turn.model_copy(update={"steps": steps})
