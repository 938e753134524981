"""Builds baselines from runs, and accepts a variant."""

from typing import Any, Literal
from uuid import UUID

from pydantic import Field

from assistants.drafts import draft_of, editing, save_draft
from assistants.models import Assistant
from engine import limits
from engine.errors import Invalid
from engine.logs.run_log import Spend
from engine.logs.steps import Logged
from engine.schema.base import Strict
from engine.schema.spec import Spec
from engine.verdicts.baselines import (
    MEASURES,
    CaseBaseline,
    Reason,
    Sample,
    accepted,
    built,
    tokens_of,
)
from engine.wording import counted
from runs.baselines.history import played_run, runs_in, windows_of
from runs.baselines.store import baselines_of, change_baselines, write_baselines
from workspaces import audit
from workspaces.actors import Actor

_PLAYED_OUT = ("completed", "turn_limit", "gave_up")


class Rebuild(Strict):
    min_runs: int = Field(3, ge=1, le=limits.BASELINE_WINDOW)
    suite_run: UUID | None = None
    """Use only this suite run's runs."""


class Acceptance(Strict):
    run: UUID
    reason: Reason


class Skipped(Logged):
    name: str
    reason: str


class Rebuilt(Logged):
    updated: list[str]
    unchanged: list[str]
    skipped: list[Skipped]
    """These cases have too few runs, so they keep the baseline that they had."""


class Accepted(Logged):
    name: str
    baseline: CaseBaseline


def rebuild(actor: Actor, assistant: Assistant, request: Rebuild) -> Rebuilt:
    """Build each case's baseline from its newest passing runs, on the Spec that it last ran on."""
    samples: dict[str, list[Sample]] = {}
    windows = windows_of(assistant, request.suite_run)
    for name, runs in runs_in(assistant, windows):
        samples[name] = [_sample(summary) for _, summary in runs if _is_sound(summary)]

    def build(baselines: dict[str, CaseBaseline]) -> Rebuilt:
        report = Rebuilt(updated=[], unchanged=[], skipped=[])
        for name, sound in sorted(samples.items()):
            if len(sound) < request.min_runs:
                had = counted(len(sound), "run")
                reason = f"It has {had} whose other checks passed, and needs {request.min_runs}."
                report.skipped.append(Skipped(name=name, reason=reason))
                continue
            fresh = built(sound, baselines.get(name))
            (report.unchanged if fresh == baselines.get(name) else report.updated).append(name)
            baselines[name] = fresh
        return report

    def record(report: Rebuilt) -> None:
        if report.updated:
            audit.record(actor, "baselines.rebuilt", assistant.slug, cases=len(report.updated))

    return change_baselines(assistant, build, record)


def accept(actor: Actor, assistant: Assistant, acceptance: Acceptance) -> Accepted:
    name, summary = played_run(assistant, acceptance.run)
    if len(summary["path"]) > limits.PATH_STEPS:
        raise Invalid.at("run", f"A baseline's path has {limits.PATH_STEPS:,} steps at most.")

    def add(baselines: dict[str, CaseBaseline]) -> Accepted:
        if name not in baselines:
            message = (
                f'"{name}" has no baseline to add to. Start one from this run\'s log, '
                "or build it under Tests, More, Baselines."
            )
            raise Invalid.at("run", message, "no_baseline")
        baselines[name] = accepted(baselines[name], _sample(summary), acceptance.reason)
        return Accepted(name=name, baseline=baselines[name])

    def record(_: Accepted) -> None:
        detail = {"assistant": assistant.slug, "run": acceptance.run, "reason": acceptance.reason}
        audit.record(actor, "baseline.accepted", name, **detail)

    return change_baselines(assistant, add, record)


def start_from(actor: Actor, assistant: Assistant, run_id: UUID) -> str:
    """Make one run's path the first baseline of its case, and return the case's name."""
    name, summary = played_run(assistant, run_id)
    if not _is_sound(summary):
        raise Invalid.at("run", "Only a run whose other checks passed can start a baseline.")
    with editing(assistant):
        baselines = baselines_of(assistant)
        if name in baselines:
            raise Invalid.at("run", f'"{name}" has a baseline already. Accept the path instead.')
        write_baselines(assistant, baselines | {name: built([_sample(summary)])})
        audit.record(actor, "baselines.rebuilt", assistant.slug, cases=1)
    return name


def offer_for(assistant: Assistant, run_id: UUID) -> Literal["start", "accept", "known"] | None:
    """Say what can be done about a run whose baseline check did not pass."""
    try:
        name, summary = played_run(assistant, run_id)
    except Invalid:
        return None
    baseline = baselines_of(assistant).get(name)
    if baseline is None:
        return "start" if _is_sound(summary) else None
    sample = _sample(summary)
    # Accepting a known path widens its bounds, so it is of use only if that changes them.
    for variant in baseline.matching(sample.path):
        (widened,) = accepted(baseline, sample, "-").matching(sample.path)
        if all(getattr(widened, name) == getattr(variant, name) for name in MEASURES):
            return "known"
    return "accept"


def checks_every_case(assistant: Assistant) -> bool:
    return any(check.type == "baseline" for check in draft_of(assistant).evaluations)


def switch_on(actor: Actor, assistant: Assistant) -> None:
    """Add the `baseline` evaluation to the draft, so that it applies to every case."""
    with editing(assistant):
        if not checks_every_case(assistant):
            draft = draft_of(assistant).dump()
            checks = [*draft.get("evaluations", []), {"type": "baseline"}]
            save_draft(actor, assistant, Spec.parse(draft | {"evaluations": checks}))


def _is_sound(summary: dict[str, Any]) -> bool:
    """Say whether the run passed, or would have but for its baseline."""
    unmet = {each["type"] for each in summary["evaluations"] if each["outcome"] != "passed"}
    only_baseline = unmet == {"baseline"} and summary["ending"] in _PLAYED_OUT
    fits = len(summary["path"]) <= limits.PATH_STEPS
    return fits and (summary["status"] == "passed" or only_baseline)


def _sample(summary: dict[str, Any]) -> Sample:
    spend = summary["usage"]["by_role"].get("assistant")
    tokens = tokens_of(Spend.model_validate(spend)) if spend else None
    return Sample(summary["path"], summary["timing"]["assistant_ms"], tokens)
