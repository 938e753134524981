"""Gathers what was said up to a turn. A test's turns share a log; others have a run each."""

from assistants.snapshots import load_spec
from engine import limits
from engine.errors import Invalid
from engine.logs.run_log import RunLog, Turn
from engine.messages import SystemMessage, ToolMessage
from engine.play.guards.history import as_turns
from engine.play.guards.redaction import redact_history, redacts_by_asking
from engine.wording import counted
from runs.models import Conversation, Exchange, Result, Run
from runs.production.reading import SaidTurn, turns_of
from runs.production.stored_state import given_of
from runs.reading import log_of, logs
from runs.save_as_test.requests import Saving
from runs.save_as_test.traced import traced_recording
from testcases.recorded.history import as_history
from testcases.recorded.recording import ALONE, RecordedSandbox, Recording
from workspaces.errors import Conflict


def recording_of(run: Run, saving: Saving) -> Recording:
    log = log_of(run)
    if log is not None and run.source == "trace":
        _require_content(log)
        recording = traced_recording(run, log, _place(log, saving.turn), saving.with_history)
        if not saving.went_wrong:
            _check_it_went_right(run, log, recording)
        return recording
    if log is None or not log.played:
        raise Conflict(
            "This run has no turn to save. It is still under way, it ended before its first "
            "message, or its log has expired.",
            "no_log",
        )
    place = _place(log, saving.turn)
    recording = Recording([log.turns[place]], log.variables, is_live=run.source != "test")
    if not saving.went_wrong:
        _check_it_went_right(run, log, recording)
    if recording.is_live:
        _add_conversation(recording, run, saving)
    elif saving.with_history:
        recording.turns[:0] = log.turns[:place]
    elif place:
        recording.warnings.append(ALONE)
    recording.sandbox = _sandbox(run, log, recording, place)
    return recording


def _require_content(log: RunLog) -> None:
    if not any(turn.content for turn in log.turns):
        advice = " ".join(filter(None, [*log.warnings, log.reason]))
        message = f"This trace holds no message from the user, so it cannot become a case. {advice}"
        raise Conflict(message.strip(), "no_content")


def _sandbox(run: Run, log: RunLog, recording: Recording, place: int) -> RecordedSandbox | None:
    """Describe the run's sandbox, unless turns that may have changed it are left out."""
    is_partial = any(ALONE in warning for warning in recording.warnings)
    has_expired = recording.is_live and any(turn.given for turn in recording.turns)
    if log.sandbox is None or is_partial or has_expired:
        return None
    results = Result.objects.by_id(run.workspace_id, [run.result_id] if run.result_id else [])
    case = results.values_list("snapshot__body", flat=True).first() or {}
    is_last = not any(turn.content for turn in log.turns[place + 1 :])
    return RecordedSandbox(case.get("setup"), is_last and log.sandbox.has_state, log.sandbox.state)


def _place(log: RunLog, number: int | None) -> int:
    asked = [place for place, turn in enumerate(log.turns) if turn.content and not turn.given]
    if number is None and asked:
        return asked[-1]
    if number is not None and number > len(log.turns):
        raise Invalid.at("turn", f"The run has {counted(len(log.turns), 'turn')}.")
    if number is None or number - 1 not in asked:
        raise Invalid.at("turn", "The assistant was not asked to answer a message in this turn.")
    return number - 1


def _check_it_went_right(run: Run, log: RunLog, recording: Recording) -> None:
    if recording.turns[-1].final_action is None:
        raise Conflict(
            f"This turn {'is waiting for an answer' if log.pending else 'failed'}, so it cannot be "
            "saved as the right behaviour. To reproduce a bug, save it as a turn that went wrong "
            "(went_wrong), and state what should have happened.",
            "turn_failed",
        )
    if run.status == "failed":
        recording.warnings.append(
            f"The case takes this turn as the right behaviour, but its run failed. {run.reason}"
        )


def _add_conversation(recording: Recording, run: Run, saving: Saving) -> None:
    first = Exchange.objects.by_id(run.workspace_id, [run.id]).first()
    if first is None:
        recording.warnings.append(f"The turn is no longer part of a conversation. {ALONE}")
        return
    conversation = Conversation.objects.find(run.workspace_id, id=first.conversation_id)
    said = turns_of(conversation)
    before = said[: [turn.run for turn in said].index(run.id)]
    finished = [turn for turn in before if turn.result and turn.result.final_action]
    history = given_of(conversation)
    if not redacts_by_asking(spec := load_spec(run.workspace_id, run.spec_hash)):
        history = redact_history(spec, history)  # An older conversation holds it as it was sent.
    *given, unanswered = as_history(
        [Turn(content=t.content, reply=t.reply) for t in as_turns(history)]
    )
    if not saving.with_history:
        recording.warnings += [ALONE] if finished or history else []
        return
    if len(given) + len(finished) >= limits.CONVERSATION_TURNS:
        most = f"A case holds at most {limits.CONVERSATION_TURNS} turns"
        raise Invalid.at("with_history", f"{most}, and this conversation has more. Set it false.")
    if failed := len(before) - len(finished):
        recording.warnings.append(f"Left out: {counted(failed, 'earlier turn')} that failed.")
    if any(isinstance(message, SystemMessage | ToolMessage) for message in history):
        recording.warnings.append(
            "The caller sent system or tool messages of its own. A case cannot hold those, so "
            "they are left out, and the assistant may answer differently."
        )
    recording.turns[:0] = [*given, *_replayed(recording, run, finished)]
    first_asked = recording.turns[len(given)]
    first_asked.content = [*unanswered.content, *first_asked.content]
    first_asked.redacted = first_asked.redacted and [*unanswered.content, *first_asked.redacted]


def _replayed(recording: Recording, run: Run, finished: list[SaidTurn]) -> list[Turn]:
    found = logs(run.workspace_id, [turn.run for turn in finished])
    if any(log.variables != recording.variables for log in found.values()):
        recording.warnings.append(
            "The variables changed during the conversation. The case has those of its last turn."
        )
    if expired := len(finished) - len(found):
        recording.warnings.append(
            f"Given as history, since the logs have expired: {counted(expired, 'earlier turn')}."
        )
    return [
        found[turn.run].turns[-1]
        if turn.run in found
        else Turn(content=turn.content, reply=turn.result and turn.result.content, given=True)
        for turn in finished
    ]
