"""Defines baselines. A baseline is the paths that a case takes, and what each usually costs.

These models are the baseline file. A file of one `format` is read by every later release.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StringConstraints, field_validator, model_validator

from engine import limits
from engine.logs.paths import Shape, StepChange, fingerprint, path_diff
from engine.logs.run_log import Spend
from engine.schema.base import FieldError, Label, Strict
from engine.verdicts.statistics import percentile

FORMAT = 1
MEASURES = ("latency_ms", "tokens")

Amount = Annotated[int, Field(ge=0, lt=2**53)]
Reason = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]


class Spread(Strict):
    p5: Amount
    p50: Amount
    p95: Amount

    @model_validator(mode="after")
    def _is_in_order(self) -> Self:
        if not self.p5 <= self.p50 <= self.p95:
            raise FieldError("p50", "Must lie between p5 and p95.")
        return self


class Variant(Strict):
    fingerprint: str = ""
    """The hash of `path`. It may be left out."""
    path: list[Annotated[str, Field(max_length=200)]] = Field(max_length=limits.PATH_STEPS)
    runs: Amount = 0
    """How many runs the figures come from."""
    latency_ms: Spread | None = None
    tokens: Spread | None = None
    reason: Reason | None = None
    """Why it was accepted. Rebuilding keeps a variant that has one."""

    @model_validator(mode="after")
    def _fingerprint_fits(self) -> Self:
        given, self.fingerprint = self.fingerprint, fingerprint(self.path)
        if given not in ("", self.fingerprint):
            raise FieldError("fingerprint", "It is not this path's. Remove it to change the path.")
        return self


class CaseBaseline(Strict):
    variants: list[Variant] = Field(min_length=1, max_length=limits.BASELINE_VARIANTS)

    @field_validator("variants")
    @classmethod
    def _distinct_and_sorted(cls, variants: list[Variant]) -> list[Variant]:
        if len({variant.fingerprint for variant in variants}) < len(variants):
            raise ValueError("Two variants have the same path.")
        return sorted(variants, key=lambda variant: variant.path)

    def matching(self, path: Sequence[str], shape: Shape = list) -> list[Variant]:
        wanted = shape(path)
        return [each for each in self.variants if shape(each.path) == wanted]

    def nearest(self, path: Sequence[str], shape: Shape = list) -> list[StepChange]:
        """Return the changes from the variant most like `path`.

        A tie goes to the more usual one.
        """
        wanted = shape(path)
        usual_first = sorted(self.variants, key=lambda variant: -variant.runs)
        diffs = (path_diff(shape(each.path), wanted) for each in usual_first)
        return min(diffs, key=lambda diff: sum(each.change != "same" for each in diff))


class BaselineFile(Strict):
    format: Literal[1] = 1
    assistant: Label | None = None
    """The assistant that the file was written for. It may be loaded into any other."""
    cases: dict[Label, CaseBaseline] = Field(max_length=limits.CASES_PER_REQUEST)

    def entry_for(self, *names: str) -> dict[str, Any] | None:
        """Return the stored form of the entry under the first of these names that the file has."""
        return next((self.cases[name].dump() for name in names if name in self.cases), None)

    @field_validator("format", mode="before")
    @classmethod
    def _is_not_from_the_future(cls, given: Any) -> Any:
        if isinstance(given, int) and given > FORMAT:
            raise ValueError(f"This server reads format {FORMAT}. Upgrade it to read this file.")
        return given


def file_text(file: BaselineFile) -> str:
    """Write the file with one value on each line, so that a diff shows just what changed."""
    return file.model_dump_json(indent=2, exclude_none=True) + "\n"


@dataclass(frozen=True)
class Sample:
    """What a baseline keeps of one run. Latency and tokens are the assistant's own."""

    path: Sequence[str]
    latency_ms: int
    tokens: int | None


def tokens_of(spend: Spend | None) -> int | None:
    if spend is None or spend.input_tokens is None or spend.output_tokens is None:
        return None
    return spend.input_tokens + spend.output_tokens


def built(samples: Iterable[Sample], earlier: CaseBaseline | None = None) -> CaseBaseline:
    """Build a baseline with a variant for each path in `samples`.

    The variants of `earlier` that someone accepted are kept.
    """
    by_path: dict[tuple[str, ...], list[Sample]] = defaultdict(list)
    for sample in samples:
        by_path[tuple(sample.path)].append(sample)
    kept = {tuple(each.path): each for each in (earlier.variants if earlier else ()) if each.reason}
    for path, alike in by_path.items():
        kept[path] = _variant(alike, kept[path].reason if path in kept else None)
    return CaseBaseline.parse({"variants": list(kept.values())})


def accepted(baseline: CaseBaseline, sample: Sample, reason: str) -> CaseBaseline:
    """Add the sample's path to a baseline.

    If the path is known already, its bounds widen to hold the sample.
    """
    variant = _variant([sample], reason)
    for known in baseline.matching(sample.path):
        widened = {name: _widened(getattr(known, name), getattr(sample, name)) for name in MEASURES}
        variant = known.model_copy(update={"reason": reason, **widened})
    others = [each for each in baseline.variants if each.path != variant.path]
    return CaseBaseline.parse({"variants": [*others, variant]})


def _variant(samples: Sequence[Sample], reason: str | None) -> Variant:
    return Variant(
        path=list(samples[0].path),
        runs=len(samples),
        latency_ms=_spread([each.latency_ms for each in samples]),
        tokens=_spread([each.tokens for each in samples if each.tokens is not None]),
        reason=reason,
    )


def _spread(values: Sequence[int]) -> Spread | None:
    if not values:
        return None
    return Spread(p5=percentile(values, 5), p50=percentile(values, 50), p95=percentile(values, 95))


def _widened(spread: Spread | None, value: int | None) -> Spread | None:
    if spread is None or value is None:
        return spread
    return Spread(p5=min(spread.p5, value), p50=spread.p50, p95=max(spread.p95, value))
