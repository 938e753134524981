"""Decides which traces are evaluated, and keeps the application's usage apart from the checks'."""

import hashlib

from engine.logs.run_log import RunLog, Usage
from engine.logs.ungraded import play_result

_AMOUNTS = ("input_tokens", "output_tokens", "cost")


def is_in_share(trace_id: str, share: float) -> bool:
    """Decide from the id alone. It is hashed, since the sender may have sampled by the id too."""
    return int.from_bytes(hashlib.sha256(trace_id.encode()).digest()[:6]) < share * 2**48


def turns_digest(log: RunLog) -> str:
    """Hash what a judge can read of a log."""
    return hashlib.sha256(log.model_dump_json(include={"turns"}).encode()).hexdigest()


def add_evaluation_usage(log: RunLog, used: Usage) -> None:
    """Make the log's usage that of the trace itself, plus what its evaluations have `used`."""
    log.play = log.play or play_result(log)
    log.usage = added(log.play.usage, used)


def added(first: Usage, second: Usage) -> Usage:
    """Add two usages. One unknown amount makes its sum unknown."""
    by_role = first.by_role | second.by_role
    for role in first.by_role.keys() & second.by_role.keys():
        by_role[role] = by_role[role].model_copy(
            update=_sums(first.by_role[role], second.by_role[role])
        )
    return first.model_copy(update={**_sums(first, second), "by_role": by_role})


def _sums(first: object, second: object) -> dict[str, int | None]:
    pairs = {name: (getattr(first, name), getattr(second, name)) for name in _AMOUNTS}
    return {name: None if None in pair else sum(pair) for name, pair in pairs.items()}
