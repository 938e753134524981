"""A trial's outcome and counts, in plain words."""

from engine.wording import counted, sentence
from releases.against.sides import Sides
from releases.against.trials import Hearing


def explain(hearing: Hearing, sides: Sides) -> str:
    return " ".join(filter(None, [_counts(hearing, sides), _meaning(hearing), _errors(hearing)]))


def _counts(hearing: Hearing, sides: Sides) -> str:
    first, own, other = hearing.first, hearing.candidate.tally, hearing.reference.tally
    version = f"version {sides.version.number}"
    if first.status == "passed":
        opening = "Failed in an earlier run"
    elif first.repeats == 1:
        opening = "Failed"
    else:
        opening = f"Failed {first.failed} of {first.repeats} repeats"
    if not own.runs and not other.runs:
        return f"{opening}, and has no re-run with a verdict."
    again = f"{opening}, then passed {own.passed} of {counted(own.runs, 're-run')}"
    if other.runs:
        return f"{again}; {version} passed {other.passed} of {other.runs}."
    if sides.fits_reference(hearing.entry.case):
        return f"{again}; {version} has no run with a verdict."
    return f"{again}; {version} lacks something that the case names, so it was not played."


def _meaning(hearing: Hearing) -> str:
    trial = hearing.trial
    if trial.cut_short:
        error = hearing.reference.error or hearing.candidate.error or "Too many runs errored."
        return f"The evidence was cut short. {hearing.interrupted or sentence(error)}"
    if trial.outcome == "regressed":
        return "That drop is too large to be luck."
    if trial.outcome == "undecided":
        return "It never passed here and mostly does there, but that may still be luck."
    if trial.outcome == "flaky":
        return "That shows no drop beyond luck."
    if trial.is_new:
        return "The case is new or edited, and has never passed."
    return "It fails on that version too."


def _errors(hearing: Hearing) -> str:
    errors = hearing.candidate.tally.errored + hearing.reference.tally.errored
    return f"Not counted: {counted(errors, 'run')} that errored." if errors else ""
