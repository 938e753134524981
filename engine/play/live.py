"""Plays production and bench turns, which use the tests' turn loop but pause for answers.

A paused turn is data: its log, and a state that holds its place. Resuming goes on from the call
that waited, so no earlier call is made again. The server must hand each pause out only once.
Unlike a test's log, a live turn's log keeps only the redacted form of a message.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from engine.environment import RunEnvironment
from engine.errors import Invalid, Problem, RunError, did_you_mean
from engine.logs.run_log import Pending, RunLog, Turn
from engine.messages import Message, ToolDefinition, split_at_last_turn
from engine.model.calls import Calls
from engine.play.context import PlayContext
from engine.play.endings import Unfinished, run_to_end
from engine.play.guards.redaction import redact_stopped_replies, redact_turn
from engine.play.guards.screening import screen_history
from engine.play.state import State, count_turns
from engine.play.tools.sandbox_lifetime import bench_sandbox
from engine.play.turn import TurnLoop
from engine.schema.base import Json, Strict, Text
from engine.schema.content import Content, parts_of
from engine.schema.spec import Spec

__all__ = ["State", "check_answer", "resume_turn", "take_turn"]

_ANSWERED_BY = {"approval": "approve", "form": "inputs", "tool": "result"}


class _Answer(Strict):
    approve: bool | None = None
    inputs: dict[str, Text] | None = None
    result: Json = None


async def take_turn(
    spec: Spec,
    state: State,
    content: Content | None,
    environment: RunEnvironment,
    *,
    variables: Mapping[str, str],
    real_tools: bool,
    budget: int | None = None,
    stream: bool = False,
    on_text: Callable[[str], None] | None = None,
    caller_tools: Sequence[ToolDefinition] = (),
    conversation: str | None = None,
    sandbox_run: str | None = None,
) -> tuple[RunLog, State]:
    """Play one turn, and drop any turn that was paused. This never raises.

    Without `content`, the turn is that of the last user's message in `State.from_history`, and
    goes on from the tool results that follow it. Only a bench turn has a `sandbox_run`.
    """
    turn = Turn()
    log = RunLog(variables=dict(variables), turns=[turn])
    context = PlayContext(spec, Calls(environment, budget), log, None, real_tools, stream, on_text)
    context.conversation = conversation or context.conversation
    before = state.model_copy(update={"paused": None})

    async def play() -> State:
        start, said, rest = (
            (before, content, []) if content is not None else _split_at_last_message(before)
        )
        turn.content = parts_of(said)
        context.prompt()
        if not start.screened:
            history = await screen_history(context, turn, start.history)
            start = start.model_copy(update={"history": history, "screened": True})
        progress = start.begin_turn()
        progress.caller_tools = list(caller_tools)
        return await TurnLoop(context, start, turn, progress).start(said, rest)

    after = await _play_to_end(context, before, play, sandbox_run)
    redact_turn(spec, turn)
    return log, after


async def resume_turn(
    spec: Spec,
    state: State,
    log: RunLog,
    answer: dict[str, Any],
    environment: RunEnvironment,
    *,
    real_tools: bool,
    budget: int | None = None,
    stream: bool = False,
    on_text: Callable[[str], None] | None = None,
    conversation: str | None = None,
    sandbox_run: str | None = None,
) -> tuple[RunLog, State]:
    """Continue a paused turn. Call `check_answer` first: here a bad answer ends it as errored."""
    log = log.model_copy(deep=True)
    context = PlayContext(
        spec, Calls(environment, budget, log.usage), log, None, real_tools, stream, on_text
    )
    context.conversation = conversation or context.conversation
    before = state.model_copy(update={"paused": None})

    async def play() -> State:
        if state.paused is None or state.paused.pending is None:
            raise RunError("The conversation is not waiting for an answer.")
        try:
            given = _read_answer(state.paused.pending, answer)
        except Invalid as error:
            raise RunError(f"The answer was refused. {error}") from None
        progress = state.paused.model_copy(deep=True)
        return await TurnLoop(context, before, log.turns[-1], progress).resume(given)

    return log, await _play_to_end(context, before, play, sandbox_run)


def check_answer(spec: Spec, pending: Pending, answer: dict[str, Any]) -> None:
    """Raise `Invalid` unless this answers what the turn waits for."""
    _read_answer(pending, answer)


async def _play_to_end(
    context: PlayContext,
    before: State,
    play: Callable[[], Awaitable[State]],
    sandbox_run: str | None,
) -> State:
    log, after = context.log, before

    async def work() -> None:
        nonlocal after
        log.pending, log.reason = None, ""
        try:
            async with bench_sandbox(context, sandbox_run, before.sandbox_calls):
                played = await play()
        except Unfinished as stop:
            log.status, log.ending, log.reason = "failed", stop.ending, str(stop)
            return
        calls = {"sandbox_calls": context.sandbox.calls} if context.sandbox else {}
        after = played.model_copy(update=calls)
        if after.paused:
            log.status, log.ending, log.pending = "running", "waiting", after.paused.pending
        else:
            log.status, log.ending = "passed", "completed"

    await run_to_end(context, work)
    redact_stopped_replies(context.spec, log.turns[-1])
    return after


def _split_at_last_message(state: State) -> tuple[State, Content, list[Message]]:
    """Return the state before the user's last message, that message, and what follows it."""
    split = split_at_last_turn(state.history)
    if split is None:
        raise RunError("The conversation holds no message from the user.")
    earlier, message, rest = split
    start = state.model_copy(update={"history": earlier, "turns": count_turns(earlier)})
    return start, message.content, rest


def _read_answer(pending: Pending, answer: dict[str, Any]) -> dict[str, Any]:
    given = _Answer.parse(answer)
    field = _ANSWERED_BY[pending.type]
    if pending.type == "form" and answer == {"approve": False}:
        return {"inputs": None}
    if answer.keys() != {field} or (field == "approve" and given.approve is None):
        waits = f"The turn waits for the answer to this {pending.type}"
        raise Invalid.at(field, f"{waits}. Send {field}, and nothing else.", "required")
    if given.inputs is not None and (problems := _form_problems(pending, given.inputs)):
        raise Invalid(problems).under("inputs")
    return {field: getattr(given, field)}


def _form_problems(pending: Pending, values: dict[str, str]) -> list[Problem]:
    asked = {each["name"]: each["required"] for each in pending.inputs}
    unknown = [name for name in values if name not in asked][:20]
    return [
        Problem(name, f"The form has no such input.{did_you_mean(name, asked)}", "unknown_field")
        for name in unknown
    ] + [
        Problem(name, "This input is required. To decline, send approve: false.", "required")
        for name, required in asked.items()
        if required and not values.get(name, "").strip()
    ]
