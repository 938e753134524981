"""Writes the part of a Markdown summary that says what is different from a published version."""

from collections.abc import Callable, Iterator

from assistants.snapshots import load_spec
from assistants.versions import spec_diff, target_of
from engine.money import to_usd
from engine.wording import clip, listing
from releases.compare import Comparison, compare
from releases.reports.markup import code, code_block
from runs.models import SuiteRun
from runs.reading import suite_runs_of

_DIFF_LENGTH = 5000
_CHANGES = {
    "regressed": "Worse",
    "improved": "Better",
    "added": "Only here",
    "edited": "Edited",
    "removed": "Only there",
}
_MEASURES: dict[str, tuple[str, Callable[[int], str]]] = {
    "cost": ("Cost", lambda nanos: f"${to_usd(nanos)}"),
    "latency_ms": ("Time", "{:,} ms".format),
    "tokens": ("Tokens", "{:,}".format),
}


def changes_since(number: int, suite: SuiteRun, site: str) -> Iterator[str]:
    """Yield the paragraphs that compare the suite run with the version `number`."""
    version = target_of(suite.assistant, number)
    yield f"### Compared with version {number}"
    earlier = suite_runs_of(suite.assistant).filter(
        spec_hash=version.hash, id__lt=suite.id, status__in=["passed", "failed", "errored"]
    )
    if before := earlier.first():
        comparison = compare(before, suite)
        yield f"Beside [its latest suite run]({site}/suite-runs/{before.id}), before any re-run:"
        yield "\n".join(_cases(comparison))
        yield "\n".join(_measures(comparison, number))
    if diff := spec_diff(version.spec, load_spec(suite.workspace_id, suite.spec_hash)):
        yield code_block(clip(diff, _DIFF_LENGTH), "diff")
    else:
        yield "The Spec is the same."


def _cases(comparison: Comparison) -> Iterator[str]:
    for change, label in _CHANGES.items():
        if names := [code(case.name, 80) for case in comparison.cases if case.change == change]:
            yield f"- {label}: {listing(names)}"
    yield f"- The same: {comparison.counts['same']:,}"


def _measures(comparison: Comparison, number: int) -> Iterator[str]:
    yield f"| Per run | Version {number} | Now | Change |\n|---|--:|--:|--:|"
    for name, (label, shown) in _MEASURES.items():
        old, new = (getattr(side.per_run, name) for side in (comparison.before, comparison.after))
        cells = ["unknown" if amount is None else shown(amount) for amount in (old, new)]
        change = f"{new / old - 1:+.0%}" if old and new is not None else ""
        yield f"| {label} | {cells[0]} | {cells[1]} | {change} |"
