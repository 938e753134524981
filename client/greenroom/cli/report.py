"""Prints an ended suite run: failures first, and the verdict last."""

from itertools import islice

from greenroom.api import Api
from greenroom.cli.progress import tally
from greenroom.cli.terminal import Style, say, warn
from greenroom.cli.verdict import say_verdict
from greenroom.errors import FAILED, NO_VERDICT, PASSED
from greenroom.explaining import explain, spending, warning_lines
from greenroom.results import Result, SuiteRun, read
from greenroom.text import count

_FAILURES_SHOWN = 50
_PASSES_SHOWN = 50
_STYLES: dict[str, Style] = {"passed": "green", "failed": "red"}


def exit_code(suite: SuiteRun) -> int:
    return {"passed": PASSED, "failed": FAILED}.get(suite.status, NO_VERDICT)


def say_report(api: Api, suite: SuiteRun) -> None:
    shown = []
    for status in ("failed", "errored"):
        results = _first(api, suite, status, _FAILURES_SHOWN)
        for result in results:
            say((status.upper(), _STYLES.get(status, "yellow")), " ", (result.name, "bold"))
            for line in explain(result):
                say("  ", line)
            say()
        _say_rest(suite, status, results)
        shown += results
    # Among many passes, the failures would scroll out of sight.
    only_warned = suite.counts.passed > _PASSES_SHOWN
    if suite.warned or not only_warned:
        passes = _first(api, suite, "passed", _PASSES_SHOWN, warned=only_warned)
        for result in passes:
            say(("PASSED", "green"), " ", result.name, (_remark(result), "dim"))
            for line in warning_lines(result):
                say("  ", (line, "yellow"))
        shown += passes
        if passes:
            say()
    if (more := suite.warned - sum(bool(result.warnings) for result in shown)) > 0:
        say(f"{more:,} more with warnings. --json and --junit hold them all.\n")
    if any(result.data.get("stand_in") for result in shown):
        warn("A script answered in place of a real model, in some or all of these cases.")
    if regraded := suite.data.get("regraded"):
        say(f"{count(regraded, 'case')} graded again from stored conversations, and not played.")
    for warning in suite.warnings:
        warn(warning)
    if suite.verdict:
        say_verdict(suite.verdict)
    counts = f" {tally(suite.counts)}, of {count(suite.counts.total, 'case')}."
    warned = f" Cases with warnings: {suite.warned:,}." if suite.warned else ""
    word = (f"{_headline(suite)}:", _STYLES.get(suite.status, "yellow"))
    say(word, counts, (warned, "yellow"), f" {suite.reason}".rstrip())
    if len(curve := suite.data["pass_k"]) > 1:
        say(", ".join(f"pass^{each['k']} {each['rate']:.3f}" for each in (curve[0], curve[-1])))
    say(spending(suite.usage))
    if suite.usage.cost is None and (known := (suite.data.get("known_usage") or {}).get("cost")):
        say(f"The calls that finished cost at least {known} USD.")
    if suite.url:
        say(suite.url)


def _headline(suite: SuiteRun) -> str:
    """Write the last line.

    With `against`, the status is about regressions while the counts are about cases.
    """
    if suite.status == "passed" and suite.counts.failed:
        return "No regressions"
    if suite.status == "errored" and suite.verdict and not suite.counts.errored:
        return "Undecided"
    return suite.status.capitalize()


def _first(
    api: Api, suite: SuiteRun, status: str, most: int, *, warned: bool = False
) -> list[Result]:
    if not suite.counts.data[status]:
        return []
    rows = api.each(f"suite-runs/{suite.id}/results", status=status, warned=warned, page_size=most)
    return [read(Result, row) for row in islice(rows, most)]


def _say_rest(suite: SuiteRun, status: str, shown: list[Result]) -> None:
    if (more := suite.counts.data[status] - len(shown)) > 0:
        say(f"{more:,} more {status}. --json and --junit hold them all.\n")


def _remark(result: Result) -> str:
    remarks = [f"{result.passed} of {result.repeats}"] if result.repeats > 1 else []
    remarks += ["flaky"] if result.data["flaky"] else []
    return f" ({', '.join(remarks)})" if remarks else ""
