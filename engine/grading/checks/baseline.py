"""Fails on a path of tool calls that the case's baseline has not seen."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

from pydantic import Field

from engine.errors import RunError
from engine.grading.checks.base import (
    Check,
    Finding,
    SpecView,
    Stage,
    Subject,
    require_all_calls_known,
)
from engine.logs.paths import Mode, Shape, diff_in_words, fingerprint, in_words, path_of, shape_of
from engine.logs.run_log import RunLog
from engine.logs.steps import Step
from engine.verdicts.baselines import MEASURES, CaseBaseline, Variant, tokens_of

# A quick run's time is mostly the machine's noise, which no share of it would cover.
_LEAST_SLACK = {"latency_ms": 250, "tokens": 0}
_UNITS = {"latency_ms": "ms", "tokens": "tokens"}


def shape_for(mode: Mode, spec: SpecView) -> Shape:
    """A tool that the Spec does not list is external if it is an agent's, and else built in."""
    external = {tool.id: tool.effects == "external" for tool in spec.tools}
    return shape_of(mode, lambda tool: external.get(tool, spec.target.runs_own_tools))


class Baseline(Check):
    type: Literal["baseline"]
    mode: Mode = "exact"
    """`structural` ignores how often a loop went round, unless it calls an external tool."""
    bounds: Literal["warn", "fail", "ignore"] = "warn"
    """What happens when latency or tokens leave the path's p5 to p95."""
    tolerance: float = Field(0.25, ge=0, le=100)
    """How far past p5 or p95 a run may go, as a share of it."""

    needs_case = True

    @property
    def stages(self) -> tuple[Stage, ...]:
        return ()

    def expected(self, subject: Subject) -> str:
        seen = "has not seen" if self.negate else "has seen"
        within = " within its usual latency and tokens" if self._bounds_decide else ""
        return f"The tool calls take a path that the baseline {seen}{within}."

    async def examine(self, subject: Subject, steps: list[Step]) -> Finding:
        require_all_calls_known(subject.log.turns)
        if subject.baseline is None:
            raise RunError(
                "This case has no baseline yet. Start one from this run's log in the dashboard, "
                "or build one from three runs under Tests, More, Baselines or with: "
                "greenroom baseline update"
            )
        baseline, path = CaseBaseline.model_validate(subject.baseline), path_of(subject.log)
        shape = shape_for(self.mode, subject.spec)
        taken = in_words(shape(path))
        variants = baseline.matching(path, shape)
        if not variants:
            changes = baseline.nearest(path, shape)
            known = in_words([each.step for each in changes if each.change != "added"])
            what = f"The run took a new path: it {diff_in_words(changes)}."
            return Finding(False, f"{what} Baseline: {known}. This run: {taken}.", taken)
        # A loop that went round more often than any on record has no figures to be held to.
        same = [variant for variant in variants if variant.path == path]
        left = " ".join(self._bounds_left(same, subject.log)) if self.bounds != "ignore" else ""
        if left and self._bounds_decide:
            return Finding(False, left, taken)
        return Finding(True, f"The run took a known path: {taken}.", taken, warning=left or None)

    def depends_on(self, entry: dict[str, Any]) -> Any:
        """Return the part of a stored baseline that can change this check's outcome.

        Only that is evidence, so fresh figures or a new reason void no result that ignores them.
        """
        variants = entry["variants"]
        paths = sorted({fingerprint(variant["path"]) for variant in variants})
        if not self._bounds_decide:
            return paths
        return [paths, [[each["path"], *map(each.get, MEASURES)] for each in variants]]

    @property
    def _bounds_decide(self) -> bool:
        return self.bounds == "fail" and not self.negate

    def _bounds_left(self, variants: Sequence[Variant], log: RunLog) -> Iterator[str]:
        tokens = tokens_of(log.usage.by_role.get("assistant"))
        for name, measured in {"latency_ms": log.timing.assistant_ms, "tokens": tokens}.items():
            for spread in filter(None, (getattr(variant, name) for variant in variants)):
                if measured is None:
                    if self._bounds_decide:
                        raise RunError("The number of tokens is unknown: no usage was reported.")
                    continue
                low = spread.p5 - max(spread.p5 * self.tolerance, _LEAST_SLACK[name])
                high = spread.p95 + max(spread.p95 * self.tolerance, _LEAST_SLACK[name])
                if not low <= measured <= high:
                    yield (
                        f"The assistant took {measured:,} {_UNITS[name]}; "
                        f"this path usually takes {spread.p5:,} to {spread.p95:,}."
                    )
