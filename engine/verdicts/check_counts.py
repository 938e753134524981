"""How often each of a case's checks passed and failed, as a result stores it."""

from collections import Counter
from collections.abc import Mapping, Sequence

from engine.grading.grade import FAILING_ENDINGS
from engine.logs.run_log import RunLog

# `[passed, failed]` by check. A check that errored is counted on neither side.
CheckCounts = dict[str, list[int]]

# A run can fail by how it ends, whatever its checks say, so that is counted like a check.
FINISHES = "(the run finishes)"


def counts_of(log: RunLog) -> CheckCounts:
    """Of one run with a verdict. A second check of the same name is "name (2)"."""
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
        is_unexplained or (log.ending in FAILING_ENDINGS and not _ended_as_expected(log))
    )
    return counts | {FINISHES: [int(not stopped), int(stopped)]}


def added(first: Mapping[str, Sequence[int]], second: Mapping[str, Sequence[int]]) -> CheckCounts:
    total = {name: list(counts) for name, counts in first.items()}
    for name, (passed, failed) in second.items():
        before = total.get(name, (0, 0))
        total[name] = [before[0] + passed, before[1] + failed]
    return total


def _ended_as_expected(log: RunLog) -> bool:
    wanted = ("expect", "ending", "passed")
    return any((each.type, each.name, each.outcome) == wanted for each in log.evaluations)
