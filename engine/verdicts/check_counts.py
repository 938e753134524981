"""Counts how often each of a case's checks passed and failed, in the form that results store."""

from collections import Counter
from collections.abc import Mapping, Sequence

from engine.logs.run_log import FAILING_ENDINGS, RunLog
from engine.logs.ungraded import ended_as_expected

# `[passed, failed]` by check. A check that errored is counted on neither side.
CheckCounts = dict[str, list[int]]

# A run can fail by how it ends, whatever its checks say, so that is counted like a check.
FINISHES = "(the run finishes)"


def counts_of(log: RunLog) -> CheckCounts:
    """Count the checks of one run that has a verdict. A second check of a name is "name (2)"."""
    counts: CheckCounts = {}
    seen = Counter[str]()
    for each in log.evaluations:
        name = each.name
        while name in counts:
            seen[each.name] += 1
            name = f"{each.name} ({seen[each.name] + 1})"
        counts[name] = [int(each.outcome == "passed"), int(each.outcome == "failed")]
    is_unexplained = not any(failed for _, failed in counts.values())
    stopped = log.status == "failed" and (
        is_unexplained or (log.ending in FAILING_ENDINGS and not ended_as_expected(log))
    )
    return counts | {FINISHES: [int(not stopped), int(stopped)]}


def added(first: Mapping[str, Sequence[int]], second: Mapping[str, Sequence[int]]) -> CheckCounts:
    total = {name: list(counts) for name, counts in first.items()}
    for name, (passed, failed) in second.items():
        before = total.get(name, (0, 0))
        total[name] = [before[0] + passed, before[1] + failed]
    return total
