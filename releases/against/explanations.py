"""Explains a trial's outcome and counts in sentences for the user."""

from engine.wording import counted, listing, quote, sentence
from releases.against.sides import Sides
from releases.against.trials import TrialState

_CHECKS_NAMED = 5


def explain(state: TrialState, sides: Sides) -> str:
    parts = [_counts(state, sides), _checks(state, sides), _meaning(state, sides)]
    return " ".join(filter(None, [*parts, _errors(state)]))


def _counts(state: TrialState, sides: Sides) -> str:
    first, own, other = state.first, state.candidate.tally, state.reference.tally
    version = f"version {sides.version.number}"
    if first.status == "passed":
        opening = "Failed in an earlier run"
    elif first.repeats == 1:
        opening = "Failed"
    else:
        opening = f"Failed {first.failed} of {first.repeats} repeats"
    again = f"{opening}, then passed {own.passed} of {counted(own.runs, 're-run')}"
    if state.is_spared:
        stored = state.stored.tally
        here = again if own.runs else f"{opening}, and was not run again"
        return f"{here}; {version} passed {stored.passed} of {counted(stored.runs, 'stored run')}."
    if not own.runs and not other.runs:
        return f"{opening}, and has no re-run with a verdict."
    if other.runs:
        return f"{again}; {version} passed {other.passed} of {other.runs}."
    if sides.fits_reference(state.entry.case):
        return f"{again}; {version} has no run with a verdict."
    return f"{again}; {version} lacks something that the case names, so it was not played."


def _checks(state: TrialState, sides: Sides) -> str:
    names = state.trial.checks
    said = []
    for name in names[:_CHECKS_NAMED]:
        own, other = state.candidate.tally_of(name), state.reference.tally_of(name)
        said.append(
            f"The check {quote(name)} passed {own.passed} of {own.runs} here, "
            f"and {other.passed} of {other.runs} on version {sides.version.number}."
        )
    if more := names[_CHECKS_NAMED:]:
        said.append(f"{counted(len(more), 'more check')} got worse.")
    return " ".join(said)


def _decay(state: TrialState, sides: Sides) -> str:
    cause = "The model, a live tool or the grading may have changed since."
    if sides.provider_moved:
        cause = "Its provider has moved to another server since."
    elif sides.is_measured_differently(state.entry.case):
        cause = "Both sides were measured with the candidate's judge and simulator."
    return (
        f"It passed when version {sides.version.number} was published, and now fails on both "
        f"sides, so they cannot be compared. {cause} Mend that, the draft or the case."
    )


def _lack_of_verdicts(state: TrialState, sides: Sides) -> str:
    checks = state.records(sides)[1]
    if names := [quote(name) for name, check in checks.items() if check.mostly_errored]:
        return f"In most runs there was no verdict from {listing(names[:_CHECKS_NAMED])}."
    return "Too many runs errored."


def _meaning(state: TrialState, sides: Sides) -> str:
    trial = state.trial
    if trial.decayed:
        return _decay(state, sides)
    if trial.cut_short:
        error = state.reference.error or state.candidate.error
        error = error or _lack_of_verdicts(state, sides)
        return f"The evidence was cut short. {state.interrupted or sentence(error)}"
    if trial.outcome == "regressed":
        return "That drop is too large to be luck."
    if trial.outcome == "undecided":
        return "It never passed here and mostly does there, but that may still be luck."
    if trial.outcome == "flaky":
        return "That shows no drop beyond luck."
    if trial.is_new and state.stored_tries:
        earlier = counted(state.stored_tries, "earlier run")
        return f"The case is new or edited, and has never passed, nor did it in {earlier}."
    if trial.is_new:
        return "The case is new or edited, and has never passed."
    return "It fails on that version too."


def _errors(state: TrialState) -> str:
    errors = state.candidate.tally.errored + state.reference.tally.errored
    return f"Not counted: {counted(errors, 'run')} that errored." if errors else ""
