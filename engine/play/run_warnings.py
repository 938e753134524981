"""Finds what a reader should know of a played case before trusting its verdict."""

from collections.abc import Iterator

from engine.logs.run_log import RunLog
from engine.play.tools.stubs import stub_warnings
from engine.schema.case import Case
from engine.schema.spec import Spec
from engine.wording import clip, sentence


def run_warnings(log: RunLog, spec: Spec, case: Case) -> Iterator[str]:
    """Yield the run's warnings. A run that errored has no verdict, so it gets none."""
    if log.ending in ("error", "budget"):
        return
    yield from stub_warnings(log.tool_calls(), spec, case)
    for call in log.tool_calls():
        if call.status == "error" and call.mode not in ("stubbed", "sandbox"):
            yield sentence(f"A real call to {clip(call.tool)} failed: {clip(call.error or '')}")
