"""Applies a Spec's guards, in order, to a user's message and to each attempt at a reply."""

import asyncio
from typing import Literal

from engine.errors import RunError
from engine.grading.checks.replies import ReplyCheck
from engine.grading.checks.running import holds, redact
from engine.logs.run_log import EvaluationResult, GuardAction, Turn
from engine.logs.steps import GuardStep, ToolCall
from engine.messages import AssistantMessage, Message, SystemMessage, UserMessage
from engine.play.context import PlayContext
from engine.play.guards.history import as_turns
from engine.play.guards.redaction import redact_turn, with_text, without_quotes_of
from engine.schema.content import Content, parts_of, text_of
from engine.schema.guards import InputGuard, OutputGuard

Action = Literal["block", "redact", "replace", "regenerate"]

_INLINE_REDACTION_CHARACTERS = 10_000  # Longer text is redacted on a thread.


class Blocked(Exception):
    def __init__(self, reply: str) -> None:
        self.reply = reply


async def screen_message(
    context: PlayContext, turn: Turn, history: list[Message], content: Content, *, number: int
) -> Content:
    """Return the `number`-th message as the model may see it, or raise `Blocked`."""
    guards = context.spec.guards
    for name, limit, size, unit in (
        ("max_turns", guards.max_turns, number, "turns"),
        ("max_message_length", guards.max_message_length, len(text_of(content)), "characters"),
    ):
        if limit is not None and size > limit:
            _log_action(
                turn, name, "block", f"{size:,} {unit} are more than the limit of {limit:,}."
            )
            raise Blocked(guards.limit_reply)
    for guard in guards.input:
        result = await _check_guard(
            context, turn, guard, text_of(content), history, UserMessage(content)
        )
        if result is None:
            continue
        _log_action(turn, guard.name, guard.action, result.what_happened)
        if guard.action == "block":
            raise Blocked(guard.reply)
        text = text_of(content)
        if len(text) > _INLINE_REDACTION_CHARACTERS:
            text = await asyncio.to_thread(redact, guard.when, text)
        else:
            text = redact(guard.when, text)
        content = with_text(content, text)
    return content


async def screen_history(context: PlayContext, turn: Turn, history: list[Message]) -> list[Message]:
    """Remove from a caller's history what the guards stop, and the replies to it."""
    kept: list[Message] = []
    skipping = False
    for index, message in enumerate(history):
        if isinstance(message, UserMessage | SystemMessage):
            aside = Turn(content=parts_of(message.content))
            try:
                content = await screen_message(context, aside, kept, message.content, number=1)
                message, skipping = message.with_content(content), False
            except Blocked:
                skipping = True
            finally:
                if any(step.type == "model_call" for step in aside.steps):
                    redact_turn(context.spec, aside)
                turn.steps += (step for step in aside.steps if step.type == "model_call")
            for acted in aside.guards:
                context.warn(f'The guard "{acted.name}" acted on messages.{index}: {acted.action}.')
        if not skipping:
            kept.append(message)
    return kept


async def screen_reply(
    context: PlayContext, turn: Turn, history: list[Message], text: str, *, may_regenerate: bool
) -> tuple[OutputGuard, EvaluationResult] | None:
    """Apply the output guards to a reply, and return the first that stops it, if one does."""
    for guard in context.spec.guards.output:
        result = await _check_guard(context, turn, guard, text, history, AssistantMessage(text))
        if result is None:
            continue
        tries = turn.guards.count(GuardAction(name=guard.name, action="regenerate"))
        action = guard.action if may_regenerate and tries < guard.max_regenerations else "replace"
        _log_action(turn, guard.name, action, result.what_happened)
        turn.decisions.append(action)
        return guard, result
    turn.decisions.append("accept")
    return None


async def _check_guard(
    context: PlayContext,
    turn: Turn,
    guard: InputGuard | OutputGuard,
    text: str,
    history: list[Message],
    latest: Message,
) -> EvaluationResult | None:
    """Return the check's result if it holds. A judge reads only what the model may read."""
    stage: Literal["input", "output"] = "input" if isinstance(guard, InputGuard) else "output"
    turns = as_turns([latest] if isinstance(guard.when, ReplyCheck) else [*history, latest])
    turns = turns or [Turn(reply=text)]
    # The log knows more of this turn's calls than the history does, an agent's among them.
    logged = {step.id for step in turn.steps if isinstance(step, ToolCall)}
    callers = [s for s in turns[-1].steps if isinstance(s, ToolCall) and s.id not in logged]
    turns[-1].steps = [*callers, *turn.steps]
    result, error = await holds(
        guard.when, text, stage=stage, turns=turns, spec=context.spec, calls=context.calls
    )
    turn.steps += result.steps
    if error:
        cause = without_quotes_of(context.spec, text, str(error))
        reason = f'The guard "{guard.name}" could not decide. {cause}'
        raise RunError(reason, refusing_provider=error.refusing_provider)
    if result.outcome == "passed":
        return result
    turn.steps.append(
        GuardStep(name=guard.name, stage=stage, action="allow", what_happened=result.what_happened)
    )
    return None


def _log_action(turn: Turn, name: str, action: Action, what_happened: str) -> None:
    stage: Literal["input", "output"] = "input" if action in ("block", "redact") else "output"
    turn.steps.append(GuardStep(name=name, stage=stage, action=action, what_happened=what_happened))
    turn.guards.append(GuardAction(name=name, action=action))
