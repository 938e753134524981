"""Turns newly received spans into runs, a few traces at a time.

A trace is assembled afresh from all its spans whenever more arrive, so their order and repeats do
not matter. That is done outside any transaction, and one short one then writes the runs and marks
the spans, so a worker that is killed loses nothing. Spans are kept only for as long as more are
likely, since each model call repeats the whole conversation.
"""

import logging
import random
from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from uuid import UUID

from django.db import InterfaceError, OperationalError, transaction
from django.db.models import Q
from django.utils import timezone

from engine import limits
from engine.traces.assembly import assemble
from engine.traces.span import Span
from runs.queue.leases import lease_end
from runs.results.store import errored_log
from traces.models import NEW, SpanGroup, Trace, Tracing
from traces.settings import lock_tracing
from traces.stored_spans import unpack_spans
from traces.storing import AssembledTrace, add_warning, store_traces
from workspaces.db.bulk import chunks
from workspaces.errors import NotFound

logger = logging.getLogger(__name__)

KEPT_AFTER_ROOT = timedelta(hours=1)
KEPT_WITHOUT_ROOT = timedelta(hours=24)
KEPT_WITHOUT_MODEL = timedelta(minutes=10)
TOO_LATE = "More spans of this trace came too late to be added to it, and are left out."
TOO_LARGE = (
    f"Part of this trace is left out, because a trace may have {limits.TRACE_SPANS:,} spans "
    f"and {limits.TRACE_BYTES // limits.MB} MB."
)
_UNREADABLE = "Spans of this trace could not be read. The server's log has the cause."
_TRACES_AT_ONCE = 50
_BYTES_AT_ONCE = 2 * limits.MB


@dataclass
class _Changes:
    """Holds what one step will write."""

    traces: list[AssembledTrace] = field(default_factory=list)
    warnings: list[tuple[str, str]] = field(default_factory=list)
    kept: dict[timedelta, list[UUID]] = field(default_factory=lambda: defaultdict(list))
    dropped: list[UUID] = field(default_factory=list)


def waiting_assistants() -> dict[UUID, deque[UUID]]:
    """List by workspace the assistants that have new spans, in a random order."""
    new = SpanGroup.everywhere.filter(NEW).values_list("workspace_id", "assistant_id")
    owners = list(new.distinct())
    random.shuffle(owners)
    waiting: dict[UUID, deque[UUID]] = defaultdict(deque)
    for workspace_id, assistant_id in owners:
        waiting[workspace_id].append(assistant_id)
    return waiting


def assemble_some(workspace_id: UUID, assistant_id: UUID) -> bool:
    """Assemble the traces that have waited longest, and say whether there were any."""
    until, tracing = lease_end(), Tracing.objects.by_id(workspace_id, [assistant_id])
    is_free = Q(claimed_until=None) | Q(claimed_until__lt=timezone.now())
    if not tracing.filter(is_free).update(claimed_until=until):
        return False
    ours = tracing.filter(claimed_until=until)
    try:
        changes = _prepare(workspace_id, assistant_id)
        with suppress(NotFound), transaction.atomic():
            locked = lock_tracing(workspace_id, assistant_id)
            if ours.update(claimed_until=None):
                _write(locked, changes)
                return bool(changes.kept or changes.dropped)
    except (OperationalError, InterfaceError):
        ours.update(claimed_until=None)
        raise
    except Exception:  # The claim stays until it runs out, so other assistants go on meanwhile.
        logger.exception("The traces of assistant %s were not stored.", assistant_id)
    return False


def _prepare(workspace_id: UUID, assistant_id: UUID) -> _Changes:
    groups = SpanGroup.objects.of(workspace_id).filter(assistant=assistant_id)
    oldest = groups.filter(NEW).order_by("id").values_list("trace_id", flat=True)
    ids: dict[str, list[UUID]] = {trace_id: [] for trace_id in oldest[:_TRACES_AT_ONCE]}
    sizes: dict[UUID, int] = {}
    found = SpanGroup.objects.by_key(workspace_id, trace_id__in=ids, assistant=assistant_id)
    for group_id, trace_id, size in sorted(found.values_list("id", "trace_id", "size")):
        ids[trace_id].append(group_id)
        sizes[group_id] = size

    chosen, total = [], 0
    for trace_id, group_ids in ids.items():
        if total < _BYTES_AT_ONCE:
            chosen.append(trace_id)
            total += sum(sizes[group_id] for group_id in group_ids)
    traces = Trace.objects.by_key(workspace_id, trace_id__in=chosen, assistant=assistant_id)
    seen = dict(traces.values_list("trace_id", "span_ids"))
    read = {trace_id: _within_limit(ids[trace_id], sizes) for trace_id in chosen}
    packed = {
        group_id: spans
        for some in chunks([group_id for each in read.values() for group_id in each])
        for group_id, spans in SpanGroup.objects.by_id(workspace_id, some).values_list(
            "id", "spans"
        )
    }

    changes = _Changes()
    for trace_id in chosen:
        stored = {group_id: packed[group_id] for group_id in read[trace_id] if group_id in packed}
        # Groups beyond what is read at once stay new, for the next step.
        _add_trace(changes, trace_id, stored, sizes, set(seen.get(trace_id, "").split()))
    return changes


def _within_limit(group_ids: list[UUID], sizes: dict[UUID, int]) -> list[UUID]:
    """Take the oldest groups, up to twice what a trace may hold, so that each step drops some."""
    taken, total = [], 0
    for group_id in group_ids:
        if total <= 2 * limits.TRACE_BYTES:
            taken.append(group_id)
            total += sizes[group_id]
    return taken


def _add_trace(
    changes: _Changes,
    trace_id: str,
    groups: dict[UUID, str],
    sizes: dict[UUID, int],
    seen: set[str],
) -> None:
    """Work out what becomes of one trace. Its run was made from the spans that were `seen`."""
    spans: dict[str, Span] = {}
    needed, size, is_cut = [], 0, False
    for group_id, packed in groups.items():
        news = {s.span_id: s for s in unpack_spans(packed) if s.span_id not in spans}
        room = limits.TRACE_SPANS - len(spans) if size < limits.TRACE_BYTES else 0
        is_cut |= len(news) > room
        if news and room:
            spans.update(list(news.items())[:room])
            needed.append(group_id)
            size += sizes[group_id]
        else:
            changes.dropped.append(group_id)

    if not seen <= spans.keys():  # Earlier spans are gone, and these alone would ruin the run.
        changes.dropped += needed
        if spans.keys() - seen:
            changes.warnings.append((trace_id, TOO_LATE))
        return
    if not spans:
        return
    has_root = any(span.parent_id is None for span in spans.values())
    trace = None if spans.keys() == seen else _assembled(trace_id, spans, has_root, bool(seen))
    if trace:
        changes.traces.append(trace)
    if is_cut:
        changes.warnings.append((trace_id, TOO_LARGE))
    kept_for = KEPT_AFTER_ROOT if has_root else KEPT_WITHOUT_ROOT
    changes.kept[kept_for if trace or seen else KEPT_WITHOUT_MODEL] += needed


def _assembled(
    trace_id: str, spans: dict[str, Span], has_root: bool, has_run: bool
) -> AssembledTrace | None:
    """Return None if there is nothing to store, as for plain HTTP or database spans."""
    span_ids = " ".join(spans)
    try:
        turn = assemble(spans.values())
    except Exception:  # One odd trace must not hold up those behind it, or ruin its own run.
        logger.exception("The trace %s could not be assembled.", trace_id)
        failed = errored_log(_UNREADABLE)
        return (
            None
            if has_run
            else AssembledTrace(trace_id, span_ids, failed, "", timezone.now(), has_root)
        )
    if not turn.has_model_activity:
        return None
    started_at = datetime.fromtimestamp(turn.start_ns / 1e9, UTC)
    session, hint = turn.session_id or "", turn.content_hint
    return AssembledTrace(trace_id, span_ids, turn.log, session, started_at, has_root, hint)


def _write(tracing: Tracing, changes: _Changes) -> None:
    workspace_id, now = tracing.workspace_id, timezone.now()
    if changes.traces and not _is_stored(tracing, changes.traces):
        for trace in changes.traces:  # The database refused one, and that must not stop the rest.
            if not _is_stored(tracing, [trace]):
                _store_failure(tracing, trace)
    for trace_id, warning in changes.warnings:
        add_warning(tracing, trace_id, warning)
    for some in chunks(changes.dropped):
        SpanGroup.objects.by_id(workspace_id, some).delete()
    for kept_for, group_ids in changes.kept.items():
        for some in chunks(group_ids):
            SpanGroup.objects.by_id(workspace_id, some).update(keep_until=now + kept_for)


def _is_stored(tracing: Tracing, traces: list[AssembledTrace]) -> bool:
    try:
        with transaction.atomic():
            store_traces(tracing, traces)
    except (OperationalError, InterfaceError):
        raise
    except Exception:
        logger.exception("The traces of assistant %s cannot be stored as they are.", tracing.id)
        return False
    return True


def _store_failure(tracing: Tracing, trace: AssembledTrace) -> None:
    """Store an errored run, unless earlier spans have already made a better one."""
    known = Trace.objects.by_key(tracing.workspace_id, trace_id=trace.trace_id)
    if known.filter(assistant=tracing.assistant_id).exists():
        add_warning(tracing, trace.trace_id, _UNREADABLE)
    else:
        store_traces(tracing, [replace(trace, log=errored_log(_UNREADABLE), session="")])
