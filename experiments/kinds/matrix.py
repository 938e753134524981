"""Holds the experiment `matrix`, which plays one suite run for each variant and compares them."""

from typing import Any
from uuid import UUID

from pydantic import BaseModel

from assistants.drafts import draft_of
from assistants.models import Assistant
from assistants.snapshots import load_spec, with_documents_read
from engine.errors import Invalid
from engine.experiments.matrix import Difference, differences, pass_rate, shared_cases
from engine.hashing import content_hash
from engine.logs.run_log import Spend
from engine.schema.spec import Spec
from engine.verdicts.statistics import Passes
from experiments.kinds.base import Kind, add_usage, end, with_measuring_fixed
from experiments.models import Experiment
from experiments.requests import ExperimentRequest, MatrixVariant
from runs.models import SuiteRun
from runs.models.results import VARIANT
from runs.queue.cancelling import cancel_suite_run
from runs.reading import results_of
from runs.suites.inline import check_inline
from runs.suites.selection import Selection
from runs.suites.starting import start_suite_run
from workspaces.actors import Actor
from workspaces.db.locks import locked

_OF_A_MODEL = ("provider", "model", "parameters", "prompt")
_COUNTS = ("total", "pending", "passed", "failed", "errored", "cancelled")


class VariantResult(BaseModel):
    name: str
    spec: dict[str, Any]
    """These are the keys that the variant replaces."""
    suite_run: UUID
    counts: dict[str, int]
    usage: Spend
    pass_rate: float | None = None
    """This is the share of runs that passed, in `rated_cases`. It is null until the matrix ends."""
    interval: tuple[float, float] | None = None
    mean_ms: int | None = None


class MatrixResult(BaseModel):
    variants: list[VariantResult]
    rated_cases: int | None = None
    """Pass rates and times count this many cases: those with a verdict on every variant."""
    differences: list[Difference] = []
    """This compares each two variants, once the matrix has ended."""


class Matrix(Kind):
    def estimate(
        self, assistant: Assistant, request: ExperimentRequest, spec: Spec, selection: Selection
    ) -> int:
        runs = selection.runs * len(_specs(spec, _variants(assistant, request)))
        if request.max_runs and runs > request.max_runs:
            raise Invalid.at("max_runs", f"The matrix takes {runs:,} runs.", "too_many")
        return runs

    def start(
        self, actor: Actor, experiment: Experiment, request: ExperimentRequest, selection: Selection
    ) -> None:
        variants = _variants(experiment.assistant, request)
        specs = _specs(load_spec(experiment.workspace_id, experiment.spec_hash), variants)
        requests = [request.suite_request(spec=spec, version="draft") for spec in specs]
        # Every variant is checked before any starts, so that a refusal leaves nothing running.
        for place, (each, spec) in enumerate(zip(requests, specs, strict=True)):
            try:
                check_inline(actor, experiment.assistant, each)
                with_documents_read(experiment.workspace_id, spec)
            except Invalid as error:
                raise error.under(f"variants.{place}") from None
        suites = [
            start_suite_run(actor, experiment.assistant, each, purpose=VARIANT) for each in requests
        ]
        experiment.setup["variants"] = [
            {"name": variant.name, "spec": variant.spec, "suite_run": str(suite.id)}
            for variant, suite in zip(variants, suites, strict=True)
        ]
        draft = draft_of(experiment.assistant).dump()
        experiment.setup["draft"] = {key: content_hash(value) for key, value in draft.items()}
        _note_progress(experiment, suites)

    def advance(self, experiment: Experiment) -> None:
        self._update(experiment, wait=False)

    def cancel(self, experiment: Experiment) -> None:
        for suite in _suites_of(experiment):
            cancel_suite_run(suite)
        self._update(experiment, wait=True)

    def _update(self, experiment: Experiment, *, wait: bool) -> None:
        suites, before = _suites_of(experiment), experiment.result
        _note_progress(experiment, suites)
        has_ended = all(suite.finished_at for suite in suites)
        if has_ended:
            _compare(experiment, suites)
        elif experiment.result == before:
            return
        with locked(experiment.workspace_id, wait=wait) as workspace:
            if Experiment.objects.find(workspace, id=experiment.id).finished_at:
                return
            if not has_ended:
                experiment.save()
            elif any(suite.status == "cancelled" for suite in suites):
                end(experiment, "cancelled")
            elif any(suite.passed or suite.failed for suite in suites):
                end(experiment, "finished")
            else:
                reason = results_of(suites[0]).values_list("reason", flat=True).first()
                end(experiment, "errored", f"Every run errored. {reason}")


def _variants(assistant: Assistant, request: ExperimentRequest) -> list[MatrixVariant]:
    if variants := request.variants or [MatrixVariant.parse(each) for each in assistant.variants]:
        return variants
    raise Invalid.at("variants", "Give the variants to compare.")


def _specs(spec: Spec, variants: list[MatrixVariant]) -> list[Spec]:
    shared, specs = with_measuring_fixed(spec), []
    for place, variant in enumerate(variants):
        try:
            specs.append(Spec.parse(shared | variant.spec))
            for key in _OF_A_MODEL:
                if key in variant.spec and not specs[-1].target.uses_provider:
                    raise Invalid.at(key, "An agent chooses its own, so no variant can change it.")
        except Invalid as error:
            raise error.under(f"variants.{place}.spec") from None
    return specs


def _suites_of(experiment: Experiment) -> list[SuiteRun]:
    ids = [UUID(variant["suite_run"]) for variant in experiment.setup["variants"]]
    found = SuiteRun.objects.by_id(experiment.workspace_id, ids).in_bulk()
    return [found[each] for each in ids]


def _note_progress(experiment: Experiment, suites: list[SuiteRun]) -> None:
    experiment.input_tokens = experiment.output_tokens = experiment.cost = 0
    for suite in suites:
        add_usage(experiment, suite)
    ended = sum(suite.passed + suite.failed + suite.errored for suite in suites)
    experiment.runs = experiment.estimated_runs * ended // max(1, sum(s.total for s in suites))
    variants = [
        VariantResult(
            **variant,
            counts={name: getattr(suite, name) for name in _COUNTS},
            usage=Spend.model_validate(vars(suite)),
        )
        for variant, suite in zip(experiment.setup["variants"], suites, strict=True)
    ]
    experiment.result = MatrixResult(variants=variants).model_dump(mode="json")


def _compare(experiment: Experiment, suites: list[SuiteRun]) -> None:
    result = MatrixResult.model_validate(experiment.result)
    columns = ("case_name", "repeats", "passed", "failed", "errored", "total_ms")
    rows_of = {
        variant.name: list(results_of(suite).values_list(*columns, named=True))
        for variant, suite in zip(result.variants, suites, strict=True)
    }
    by_variant = {
        name: {row.case_name: Passes(row.passed, row.passed + row.failed) for row in rows}
        for name, rows in rows_of.items()
    }
    shared = shared_cases(by_variant)
    experiment.runs, result.rated_cases = 0, len(shared)
    for variant in result.variants:
        rows, cases = rows_of[variant.name], by_variant[variant.name]
        experiment.runs += sum(row.passed + row.failed + row.errored for row in rows)
        if rows := [row for row in rows if row.case_name in shared and row.passed + row.failed]:
            passes, repeats = [cases[row.case_name] for row in rows], [row.repeats for row in rows]
            variant.pass_rate, variant.interval = pass_rate(passes, repeats)
            runs = sum(row.passed + row.failed + row.errored for row in rows)
            variant.mean_ms = sum(row.total_ms for row in rows) // runs
    result.differences = differences(by_variant)
    experiment.result = result.model_dump(mode="json")
