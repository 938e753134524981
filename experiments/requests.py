"""Defines what a caller sends to start or estimate an experiment."""

from typing import Literal, Self

from pydantic import Field, model_validator

from engine import limits
from engine.experiments.edits import MEASURING
from engine.schema.base import FieldError, JsonObject, Label, Strict, Text
from runs.suites.selection import SuiteRequest

KindName = Literal["matrix", "rules", "blame", "suggest"]

# Each of these fields belongs to one kind of experiment.
_OWNERS = {"variants": "matrix", "repeats": "matrix", "against": "blame", "regrade": None}
_OWNERS |= {"count": "suggest", "rules": "suggest"}


class MatrixVariant(Strict):
    name: Label
    spec: JsonObject = {}
    """These top-level keys replace those of the Spec."""

    @model_validator(mode="after")
    def _is_measured_like_the_others(self) -> Self:
        for key in MEASURING:
            if key in self.spec:
                raise FieldError(f"spec.{key}", "All variants share this. Set it in the Spec.")
        return self


class ExperimentRequest(SuiteRequest):
    kind: KindName
    max_runs: int | None = Field(None, ge=1, le=limits.RUNS_PER_SUITE_RUN)
    """The experiment plays no more runs than this. By default it is twice the estimate."""
    variants: list[MatrixVariant] = Field([], max_length=limits.MATRIX_VARIANTS)
    """Left out, these are the variants that an import kept with the assistant."""
    count: int | None = Field(None, ge=1, le=limits.PROPOSALS)
    """This many cases are asked for. By default there is one for each rule and tool, up to 10."""
    rules: list[Text] = Field([], max_length=limits.PROPOSALS)
    """Cases are proposed for these rules of the prompt alone, which are given by their text."""

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        for field, owner in _OWNERS.items():
            if getattr(self, field, None) and owner != self.kind:
                raise FieldError(field, f"An experiment of the kind {self.kind} does not take it.")
        names = [variant.name for variant in self.variants]
        for place, name in enumerate(names):
            if name in names[:place]:
                raise FieldError(f"variants.{place}.name", "Another variant has this name.")
        return self

    def suite_request(self, **changes: object) -> SuiteRequest:
        fields = {name: getattr(self, name) for name in SuiteRequest.model_fields}
        return SuiteRequest.model_construct(**fields | {"against": None} | changes)
