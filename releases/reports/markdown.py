"""Writes a summary for a pull request: the verdict, then what failed, then what changed."""

from collections.abc import Iterator, Sequence

from engine.money import to_usd
from engine.wording import counted
from releases.against.verdict import verdict_of
from releases.reports.changes import changes_since
from releases.reports.findings import ReportedCase, findings_of
from releases.reports.markup import code
from runs.models import SuiteRun
from runs.queue.presence import worker_warning
from runs.reading import headline_of
from runs.results.warnings import warnings_by_case

# A comment on GitHub holds 65,536 characters. The other parts need less than the rest.
_ROOM_FOR_CASES = 30_000
_CAUSES_SHOWN = 4
_HEADINGS = {
    "failed": "Failed",
    "errored": "No verdict",
    "excused": "Failed, but no worse",
    "passed": "Passed, with warnings",
}
_COUNTS = ("passed", "failed", "errored", "cancelled", "pending")
_UNENDED = ("running", "cancelled")
_ICONS = {"passed": "✅", "failed": "❌", "running": "⏳"}


def markdown_report(suite: SuiteRun, *, site: str) -> str:
    warnings = warnings_by_case(suite)
    paragraphs = [
        *_opening(suite, len(warnings), site),
        *_faults(list(findings_of(suite)), warnings, site),
    ]
    if verdict := verdict_of(suite):
        paragraphs += changes_since(verdict.against, suite, site)
    return "\n\n".join(paragraphs) + "\n"


def _opening(suite: SuiteRun, with_warnings: int, site: str) -> Iterator[str]:
    yield f"## {_ICONS.get(suite.status, '⚠️')} {code(suite.assistant.slug)}: {headline_of(suite)}"
    if suite.reason:
        yield code(suite.reason, 1000)
    counts = {name: getattr(suite, name) for name in _COUNTS}
    tally = ", ".join(f"{n:,} {name}" for name, n in counts.items() if n or name == "passed")
    link = site and f" [Open the suite run]({site}/suite-runs/{suite.id})"
    warned = f" Cases with warnings: {with_warnings:,}." if with_warnings else ""
    yield f"{tally}, of {counted(suite.total, 'case')}.{warned} {_spending(suite)}{link}"
    unattended = worker_warning() if suite.status == "running" else None
    for warning in filter(None, [unattended, *suite.warnings]):
        yield f"Warning: {code(warning, 1000)}"


def _spending(suite: SuiteRun) -> str:
    tokens = "Tokens unknown"
    if suite.input_tokens is not None and suite.output_tokens is not None:
        tokens = f"{suite.input_tokens:,} tokens in, {suite.output_tokens:,} out"
    return f"{tokens}, {'cost unknown' if suite.cost is None else f'${to_usd(suite.cost)}'}."


def _faults(
    findings: Sequence[ReportedCase], warnings: dict[str, list[str]], site: str
) -> Iterator[str]:
    room = _ROOM_FOR_CASES
    for category, heading in _HEADINGS.items():
        # Cases that have not ended are only counted.
        group = [f for f in findings if f.category == category and f.label not in _UNENDED]
        group = [f for f in group if f.name in warnings or category != "passed"]
        if not group:
            continue
        items: list[str] = []
        for finding in group:
            item = _item(finding, warnings.get(finding.name, []), site)
            if (room := room - len(item)) < 0:
                items.append(f"- {len(group) - len(items):,} more. The suite run lists them all.")
                break
            items.append(item)
        yield f"### {heading}"
        yield "\n".join(items)


def _item(finding: ReportedCase, warnings: list[str], site: str) -> str:
    label = f"[{finding.label}]({site}/runs/{finding.run})" if site else finding.label
    lines = [f"- {code(finding.name)}: {label}"]
    lines += [f"  - {code(cause, 500)}" for cause in finding.said[:_CAUSES_SHOWN]]
    lines += [f"  - Warning: {code(each, 500)}" for each in warnings[:_CAUSES_SHOWN]]
    if (more := len(warnings) - _CAUSES_SHOWN) > 0:
        lines.append(f"  - {counted(more, 'more warning')}.")
    if finding.reply:
        lines.append(f"  - Last reply: {code(finding.reply)}")
    return "\n".join(lines)
