"""The routes that list an assistant's traces, and set the share of them that is evaluated."""

from datetime import datetime
from typing import Any
from uuid import UUID

from api.paging import Paging, page, page_of
from api.resource import Resource, Shape, operation
from engine.logs.run_log import Status
from runs.models import Run
from traces.models import Trace
from traces.reading import TraceFilter, traced_runs
from traces.settings import TraceSettings, change_settings, settings_of


class TraceOut(Shape):
    run: UUID
    trace_id: str | None
    """This and the next two are null once retention has taken the trace."""
    session: str | None
    conversation_id: UUID | None
    status: Status
    reason: str
    sampled: bool
    """True if it is in the share that is evaluated. Otherwise `passed` only means that it ended."""
    started_at: datetime


class TraceSettingsOut(Shape):
    evaluation_share: float


class TraceQuery(TraceFilter, Paging):
    pass


class Traces(Resource):
    @operation("read", query=TraceQuery, returns=page_of(TraceOut))
    def get(self, slug: str, query: TraceQuery) -> Any:
        """List traces with their runs and conversations, the last to arrive first"""
        return page(self, traced_runs(self.assistant(slug), query), query, self._listed)

    def _listed(self, runs: list[Run]) -> list[TraceOut]:
        rows = Trace.objects.by_id(self.workspace_id, [run.id for run in runs]).defer("span_ids")
        traces = {trace.id: trace for trace in rows}
        return [_shown(run, traces.get(run.id)) for run in runs]


class SettingsForTraces(Resource):
    @operation("read", "write", returns=TraceSettingsOut)
    def get(self, slug: str) -> Any:
        """Read the share of traces that is evaluated"""
        return TraceSettingsOut.model_validate(settings_of(self.assistant(slug)))

    @operation("write", changes=TraceSettings, returns=TraceSettingsOut)
    def patch(self, slug: str, changes: Any) -> Any:
        """Set the share of new traces on which the Spec's evaluations run"""
        assistant, wanted = self.assistant(slug), TraceSettings.parse(changes)
        if wanted.model_fields_set:
            change_settings(self.actor, assistant, wanted)
        return TraceSettingsOut.model_validate(settings_of(assistant))


def _shown(run: Run, trace: Trace | None) -> TraceOut:
    return TraceOut.model_validate(
        {
            **{name: getattr(run, name) for name in ("status", "reason", "started_at")},
            "run": run.id,
            "trace_id": trace and trace.trace_id,
            "session": trace and (trace.session or None),
            "conversation_id": trace and trace.conversation_id,
            "sampled": bool(trace and trace.turns_digest),
        }
    )
