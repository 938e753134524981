"""Puts made-up values where a guard redacted a real user's text, so that the guard acts again.

A log does not say which guard left which mark. The model gets the same text either way, so the
guards' values are dealt out to the marks in turn.
"""

import re
from collections.abc import Mapping, Sequence
from itertools import cycle

from engine.errors import Invalid, did_you_mean
from engine.grading.checks.running import REDACTED
from engine.logs.run_log import Turn
from engine.play.guards.redaction import holds_locally, redacting_guards, with_text
from engine.schema.content import parts_of, text_of
from engine.schema.spec import Spec
from engine.wording import listing
from testcases.recorded.recording import Recording


def use_made_up_values(spec: Spec, recording: Recording, values: Mapping[str, str]) -> None:
    """Fill in the recording's marks. A guard that cannot act again is noted, with a warning."""
    _check(spec, values)
    if recording.is_from_outside:  # No guard acted on these turns, so none is to act again.
        return
    for place, turn in enumerate(recording.turns if recording.is_live else ()):
        turn.content = turn.redacted or turn.content  # An older log holds both forms.
        if turn.given:
            continue
        said = text_of(turn.content)
        acted = [guard.name for guard in turn.guards if guard.action == "redact"]
        names = acted if turn.final_action != "blocked" else _names(spec)
        if turn.redacted and REDACTED in said:
            _ask(recording, names)
            turn.content = parts_of(with_text(turn.content, _filled(said, names, values)))
        if any(REDACTED in text for text in _stopped(turn)):
            _ask(recording, _names(spec))
            turn.candidates = [
                text if decision == "accept" else _filled(text, _names(spec), values)
                for text, decision in zip(turn.candidates, turn.decisions, strict=False)
            ]
        if silent := _silent_guards(spec, turn, values):
            recording.silent_guards[place] = silent

    if silent := {name for names in recording.silent_guards.values() for name in names}:
        needed = [name for name in recording.made_up_for if name not in values]
        remedy = f" To test that, give a made-up value for {listing(needed)}." if needed else ""
        recording.warnings.append(
            f"The text that set off {listing(sorted(silent))} was redacted and is not kept, so the "
            f"case does not expect that to happen again.{remedy}"
        )


def _check(spec: Spec, values: Mapping[str, str]) -> None:
    guards = {guard.name: guard for guard in redacting_guards(spec)}
    for name, value in values.items():
        if name not in guards:
            hint = did_you_mean(name, guards)
            raise Invalid.at(f"made_up.{name}", f"No guard of this name redacts.{hint}")
        if not value.strip() or holds_locally(guards[name].when, value) is False:
            message = f'The guard "{name}" would not redact this value. Give one that it matches.'
            raise Invalid.at(f"made_up.{name}", message)


def _silent_guards(spec: Spec, turn: Turn, values: Mapping[str, str]) -> set[str]:
    """Find the guards that acted in the turn, but would not act on what the case keeps of it."""
    guards = {guard.name: guard.when for guard in spec.guards.input}
    guards |= {guard.name: guard.when for guard in spec.guards.output}
    said, stopped, silent = text_of(turn.content), iter(_stopped(turn)), set()
    for guard in turn.guards:
        if guard.action in ("replace", "regenerate"):
            text = next(stopped, "")
        elif turn.redacted and guard.name != "max_turns":
            text = said
        else:
            continue
        if guard.name == "max_message_length":
            acts: bool | None = len(text) > (spec.guards.max_message_length or 0)
        elif guard.action == "redact" and guard.name not in values:
            acts = False
        else:
            acts = holds_locally(guards.get(guard.name), text)
        is_changed = guard.action in ("block", "redact") or _holds_a_mark(text, values)
        if is_changed and (acts is False or (acts is None and text == REDACTED)):
            silent.add(guard.name)
    return silent


def _holds_a_mark(text: str, values: Mapping[str, str]) -> bool:
    return any(mark in text for mark in (REDACTED, *values.values()))


def _stopped(turn: Turn) -> list[str]:
    decided = zip(turn.candidates, turn.decisions, strict=False)
    return [text for text, decision in decided if decision != "accept"]


def _names(spec: Spec) -> list[str]:
    return [guard.name for guard in redacting_guards(spec)]


def _ask(recording: Recording, names: Sequence[str]) -> None:
    recording.made_up_for += [name for name in names if name not in recording.made_up_for]


def _filled(text: str, names: Sequence[str], values: Mapping[str, str]) -> str:
    given = cycle([values[name] for name in names if name in values] or [REDACTED])
    return re.sub(re.escape(REDACTED), lambda _: next(given), text)
