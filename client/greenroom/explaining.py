"""Says what happened to a case, for the terminal and for pytest."""

from collections.abc import Iterator
from decimal import Decimal

from greenroom.results import Result, Usage
from greenroom.text import one_line

_FAULTS_SHOWN = 5


def explain(result: Result) -> Iterator[str]:
    if result.repeats > 1:
        yield f"{result.passed} of {result.repeats} repeats passed."
    if result.reason:
        yield one_line(result.reason, 1000)
    faults = [each for each in result.evaluations if each.outcome != "passed"]
    others = [each for each in faults if each.what_happened not in result.reason]
    for fault in others[:_FAULTS_SHOWN]:
        yield one_line(f"{fault.name}: {fault.what_happened}", 500)
    yield from warning_lines(result)
    if result.output:
        yield f"Last reply: {one_line(result.output)}"
    if result.url:
        yield result.url


def warning_lines(result: Result) -> Iterator[str]:
    return (f"Warning: {one_line(warning, 500)}" for warning in result.warnings)


def spending(usage: Usage) -> str:
    tokens = "Tokens unknown"
    if usage.input_tokens is not None and usage.output_tokens is not None:
        tokens = f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out"
    if usage.cost is None:
        return f"{tokens}, cost unknown."
    return f"{tokens}, {dollars(usage.cost)}."


def dollars(cost: Decimal) -> str:
    return f"${cost:,.{6 if 0 < cost < 0.01 else 2}f}"
