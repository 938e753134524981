"""Gathers a traced turn, with the pieces of it that came as other traces, and its history."""

from collections.abc import Iterable, Iterator
from datetime import timedelta
from uuid import UUID

from engine import limits
from engine.logs.run_log import RunLog, Turn
from runs.models import Exchange, Run
from runs.reading import logs
from testcases.recorded.history import outside_recording
from testcases.recorded.recording import ALONE, Recording
from testcases.recorded.traces import TurnInTrace, joined
from workspaces.db.bulk import chunks

_LOOP_LASTS = timedelta(seconds=limits.RUN_SECONDS)
# Without a session, the rest of a turn is looked for among so many of the next traces.
_NEXT_TRACES = 5_000
_LOGS_AT_ONCE = 20
_UNFINISHED = (
    "The trace ends with a tool call, and no later trace holds its result, so that call has no "
    "stub. A span around each turn of your app keeps a turn in one trace."
)


def traced_recording(run: Run, log: RunLog, place: int, with_history: bool) -> Recording:
    chosen = TurnInTrace.of(log, place)
    if chosen.is_unfinished:
        for piece in _pieces(run.workspace_id, _later_with_same_message(run)):
            if chosen.goes_on_in(piece):
                chosen = piece
            if not chosen.is_unfinished:
                break
    earlier = chosen.earlier or _earlier_in_session(run, chosen)
    recording = outside_recording(earlier if with_history else [], [chosen.turn])
    recording.warnings += log.warnings
    if earlier and not with_history:
        recording.warnings.append(ALONE)
    if chosen.awaits_a_result:
        recording.warnings.append(_UNFINISHED)
    return recording


def _later_with_same_message(run: Run) -> list[UUID]:
    """Find the traces that may go on with this one's turn, in the order in which they began."""
    runs = Run.objects.of(run.workspace_id).filter(assistant=run.assistant_id, source="trace")
    # Ids follow the traces' arrival, which within one export is in no particular order.
    after = runs.filter(id__gt=run.id).order_by("id")[:_NEXT_TRACES]
    before = runs.filter(id__lt=run.id).order_by("-id")[:_NEXT_TRACES]
    near = [
        run_id
        for side in (before, after)
        for run_id, began in side.values_list("id", "created_at")
        if run.created_at <= began <= run.created_at + _LOOP_LASTS
    ]
    own = Exchange.objects.by_id(run.workspace_id, [run.id]).values("content")
    same = (
        row
        for some in chunks(near)
        for row in Exchange.objects.by_id(run.workspace_id, some)
        .filter(content__in=own)
        .values_list("created_at", "id")
    )
    return [run_id for _, run_id in sorted(same)[: limits.CONVERSATION_TURNS]]


def _earlier_in_session(run: Run, chosen: TurnInTrace) -> list[Turn]:
    """Read the session's earlier turns, for an app whose model provider keeps the history."""
    own = Exchange.objects.by_id(run.workspace_id, [run.id]).values("conversation_id")
    turns = Exchange.objects.of(run.workspace_id).filter(conversation__in=own)
    before = turns.filter(created_at__lt=run.created_at).order_by("-created_at")
    ids = list(before.values_list("id", flat=True)[: limits.CONVERSATION_TURNS])
    *earlier, _ = joined([*_pieces(run.workspace_id, ids[::-1]), chosen])
    return [each.turn for each in earlier]


def _pieces(workspace_id: UUID, ids: list[UUID]) -> Iterator[TurnInTrace]:
    for some in chunks(ids, _LOGS_AT_ONCE):
        found = logs(workspace_id, some)
        kept: Iterable[RunLog] = (found[run_id] for run_id in some if run_id in found)
        yield from (TurnInTrace.of(log) for log in kept if log.turns and log.turns[-1].content)
