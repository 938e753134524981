"""Makes each trace a turn of its session's conversation, or of one of its own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID, uuid5

from django.db.models import Exists, OuterRef
from django.utils import timezone

from assistants.models import Assistant
from engine import limits
from engine.logs.run_log import RunLog, Turn
from runs.models import Conversation, Exchange
from runs.production.results import TurnResult
from workspaces.db.bulk import insert_rows


@dataclass(frozen=True)
class SaidInTrace:
    run_id: UUID
    conversation_id: UUID
    started_at: datetime
    log: RunLog
    """This is the log as the spans gave it, before any evaluation."""


def conversation_id_of(assistant_id: UUID, session: str, trace_id: str) -> UUID:
    """Derive the id, so that no table is needed to find a session's conversation."""
    return uuid5(assistant_id, f"session {session}" if session else f"trace {trace_id}")


def store_turns(assistant: Assistant, turns: Sequence[SaidInTrace]) -> None:
    """Write the turns in place of their earlier forms. The caller has locked the traces.

    A late span may name the session, so a turn may leave the conversation that it was in.
    """
    workspace_id, now = assistant.workspace_id, timezone.now()
    earlier = Exchange.objects.by_id(workspace_id, [turn.run_id for turn in turns])
    left = set()
    for run_id, conversation_id in list(earlier.values_list("id", "conversation_id")):
        left.add(conversation_id)
        its_ids = (run_id, UUID(int=run_id.int + limits.TRACE_SPANS))
        theirs = Exchange.objects.of(workspace_id).filter(conversation=conversation_id)
        theirs.filter(id__range=its_ids, run_id=run_id).delete()

    starts: dict[UUID, datetime] = {}
    for turn in sorted(turns, key=lambda turn: turn.started_at):
        starts.setdefault(turn.conversation_id, turn.started_at)
    # The update comes first, since its locks keep retention from deleting these meanwhile.
    known = Conversation.objects.by_id(workspace_id, starts)
    known.update(updated_at=now)
    for conversation_id, began in known.values_list("id", "created_at"):
        if (start := starts.pop(conversation_id)) < began:
            Conversation.objects.by_id(workspace_id, [conversation_id]).update(created_at=start)
    insert_rows(
        Conversation,
        workspace_id,
        [{"id": id, "created_at": start} for id, start in starts.items()],
        assistant_id=assistant.id,
        source="trace",
        version="draft" if assistant.published_version is None else "published",
    )
    rows = [row for turn in turns for row in _exchanges(turn)]
    insert_rows(Exchange, workspace_id, rows, assistant_id=assistant.id, real_tools=True)

    if left := left - {turn.conversation_id for turn in turns}:
        others = Exchange.objects.of(workspace_id).filter(conversation=OuterRef("id"))
        Conversation.objects.by_id(workspace_id, left).exclude(Exists(others)).delete()


def _exchanges(said: SaidInTrace) -> Iterator[dict[str, object]]:
    """Yield a row for each turn in the trace. Their ids count up from the run's."""
    log, ids = said.log, (said.run_id, said.conversation_id)
    for place, turn in enumerate(log.turns or [Turn()]):
        if place + 1 < len(log.turns):
            result = TurnResult.of(RunLog(ending="completed", turns=[turn]), *ids)
        else:
            result = TurnResult.of(log, *ids)
        yield {
            "id": UUID(int=said.run_id.int + place),
            "run_id": said.run_id,
            "conversation_id": said.conversation_id,
            "created_at": said.started_at,
            "content": [part.dump() for part in turn.content],
            "outcome": result.model_dump_json().encode(),
        }
