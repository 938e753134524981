"""Holds what a run's turns share: the Spec, the model calls, the log and the case."""

from collections.abc import Callable
from dataclasses import dataclass, field
from time import perf_counter
from uuid import uuid4

from engine.logs.run_log import RunLog
from engine.model.calls import Calls
from engine.play.tools.sandbox import RunSandbox
from engine.schema.case import Case
from engine.schema.spec import Spec
from engine.templates import render


@dataclass
class PlayContext:
    spec: Spec
    calls: Calls
    log: RunLog
    case: Case | None = None
    """A case answers cards and forms itself. Without one, the turn pauses for them."""
    real_tools: bool = False
    stream: bool = False
    on_text: Callable[[str], None] | None = None
    conversation: str = field(default_factory=lambda: str(uuid4()))
    """This id tells an agent which turns belong together."""
    sandbox: RunSandbox | None = None
    """This is set once the run's sandbox has started."""
    replies_used: int = 0
    _prompt: str | None = None
    _started: float = field(default_factory=perf_counter)

    @property
    def variables(self) -> dict[str, str]:
        return {**self.spec.variables, **self.log.variables}

    def prompt(self) -> str:
        if self._prompt is None:
            self._prompt = render(self.spec.prompt or "", self.variables)
        return self._prompt

    def warn(self, warning: str) -> None:
        if warning not in self.log.warnings:
            self.log.warnings.append(warning)

    def update_totals(self) -> None:
        """Bring the log's usage and total time up to date. A pause is not counted."""
        elapsed = round((perf_counter() - self._started) * 1000)
        self._started += elapsed / 1000
        self.log.timing.total_ms += elapsed
        self.log.usage = self.calls.usage()
