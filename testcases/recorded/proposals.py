"""Proposes the case that plays a recording again, as plain data that the user may still change."""

from typing import Any

from engine.logs.run_log import Turn
from engine.schema.content import text_of
from engine.schema.spec import Spec
from testcases.recorded.bugs import forbidden_calls
from testcases.recorded.recording import Recording, WantedChecks
from testcases.recorded.sandboxes import expected_state
from testcases.recorded.tools import RecordedTools

_NO_TOOLS = (
    "An output guard stopped a reply, so the recorded replies stand in for the model. No tool "
    "runs then, so stubs, answers and the expectations of tools and records are left out."
)


def propose(spec: Spec, recording: Recording, wanted: WantedChecks) -> dict[str, Any]:
    """Build the case, and add to the recording's warnings.

    `spec` is the one that the turn ran on.
    """
    turns, tools = recording.turns, RecordedTools(spec, recording)
    # These turns were blocked, or had a reply stopped, for text that the case does not have.
    changed = {
        place
        for place, silent in recording.silent_guards.items()
        if any(each.name in silent and each.action != "redact" for each in turns[place].guards)
    }
    asks_the_model = wanted.went_wrong or changed or recording.is_from_outside
    replies = None if asks_the_model else _replies(turns)
    case: dict[str, Any] = {"variables": recording.variables, "replies": replies}
    if replies is None:
        case |= tools.stubs() | tools.answers(went_wrong=wanted.went_wrong)
        case["setup"] = recording.sandbox.setup if recording.sandbox else None
    elif replies:
        recording.warnings.append(_NO_TOOLS)

    expects: list[dict[str, Any]] = [{} for _ in turns]
    for place, (turn, expect) in enumerate(zip(turns, expects, strict=True)):
        if turn.given or wanted.went_wrong or place in changed:
            continue
        if recording.is_from_outside:
            expect["final_action"] = turn.final_action
        elif not changed or set(turn.decisions) <= {"accept"}:  # Others need recorded replies.
            expect |= _flow(turn, recording.silent_guards.get(place, set()))
        expect |= tools.expectations(turn) if replies is None else {}
    if replies is None and not (wanted.went_wrong or changed):
        expects[-1] |= expected_state(spec, recording)
    expects[-1] |= wanted.expect
    case["evaluations"] = [check.dump() for check in wanted.evaluations]
    if wanted.forbid_calls:
        case["evaluations"] += forbidden_calls(spec, recording)
    if len(turns) == 1:
        return case | {"content": _said(turns[0]), "expect": expects[0]}
    case["expect"] = {
        key: expects[-1].pop(key) for key in ("ending", "state") if key in expects[-1]
    }
    return case | {"transcript": _transcript(turns, expects)}


def _replies(turns: list[Turn]) -> list[str] | None:
    played = [turn for turn in turns if not turn.given]
    if any(decision != "accept" for turn in played for decision in turn.decisions):
        return [text for turn in played for text in turn.candidates]
    return [] if all(turn.final_action == "blocked" for turn in played) else None


def _flow(turn: Turn, silent: set[str]) -> dict[str, Any]:
    guards: dict[str, Any] = {"guards": [guard.model_dump() for guard in turn.guards]}
    if silent:  # The exact list is no longer known, so each other guard is named by itself.
        guards = {f"guard:{g.name}": g.action for g in turn.guards if g.name not in silent}
    return {"final_action": turn.final_action, **guards, "decisions": turn.decisions}


def _said(turn: Turn) -> Any:
    if [part.type for part in turn.content] == ["text"]:
        return text_of(turn.content)
    return [part.dump() for part in turn.content]


def _transcript(turns: list[Turn], expects: list[dict[str, Any]]) -> list[dict[str, Any]]:
    entries: list[dict[str, Any]] = []
    for turn, expect in zip(turns, expects, strict=True):
        if said := _said(turn):
            entries.append({"text" if isinstance(said, str) else "content": said, "expect": expect})
        if turn.given:
            entries.append({"role": "assistant", "text": turn.reply})
    return entries
