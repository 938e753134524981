"""Keeps what an input guard redacts out of everything that is stored of a real user's turn.

A guard that never decided, because the turn was blocked or stopped first, still applies here. One
that would have to ask a model or a server then withholds the whole text.
"""

from collections.abc import Mapping
from itertools import islice

from engine import limits
from engine.grading.checks.replies import LocalCheck
from engine.grading.checks.running import REDACTED, redact
from engine.grading.checks.text_base import TextCheck
from engine.logs.run_log import Turn
from engine.logs.steps import GuardStep, ModelCall, Step
from engine.messages import Message, SystemMessage, UserMessage
from engine.schema.content import Content, Part, TextPart, parts_of, text_of
from engine.schema.guards import InputGuard
from engine.schema.spec import Spec


def redacting_guards(spec: Spec) -> list[InputGuard]:
    return [guard for guard in spec.guards.input if guard.action == "redact"]


def redacts_by_asking(spec: Spec) -> bool:
    """Say whether a redacting guard needs a model or a server in order to decide."""
    return any(not isinstance(guard.when, LocalCheck) for guard in redacting_guards(spec))


def holds_locally(check: object, text: str) -> bool | None:
    """Decide a guard's condition from the text alone, or return None if that is not possible."""
    return check.read(text).holds != check.negate if isinstance(check, LocalCheck) else None


def redact_message(spec: Spec, content: list[Part], decided: Mapping[str, bool] = {}) -> list[Part]:
    """Redact a message. `decided` tells, for each guard that has seen it, whether it acted."""
    text = original = text_of(content)
    for guard in redacting_guards(spec):
        acts = decided[guard.name] if guard.name in decided else holds_locally(guard.when, text)
        if text and acts is not False:
            text = redact(guard.when, text)
    return content if text == original else parts_of(with_text(content, text))


def redact_history(spec: Spec, history: list[Message]) -> list[Message]:
    """Redact a caller's user and system messages before the guards have seen them."""
    if not redacting_guards(spec):
        return history
    return [
        message.with_content(redact_message(spec, parts_of(message.content)))
        if isinstance(message, UserMessage | SystemMessage)
        else message
        for message in history
    ]


def redact_turn(spec: Spec, turn: Turn) -> None:
    """Leave only the redacted message in a turn, also in what its input guards sent and said."""
    screening = [s for s in turn.steps if isinstance(s, GuardStep) and s.stage == "input"]
    decided = {step.name: step.action == "redact" for step in screening}
    content = redact_message(spec, turn.content, decided)
    if content is turn.content:
        return
    turn.content = turn.redacted = content
    last = redacting_guards(spec)[-1].name
    quiet = {guard.name for guard in spec.guards.input if not isinstance(guard.when, TextCheck)}
    # Every step up to the last redacting guard's may hold the text from before its redaction.
    for step in turn.steps:
        _withhold(step, quiet)
        if isinstance(step, GuardStep) and step.name == last:
            break


def redact_stopped_replies(spec: Spec, turn: Turn) -> None:
    """Blank what the redacting guards match in replies that an output guard kept from the user."""
    if not redacting_guards(spec):
        return
    changed = {}
    for place, candidate in enumerate(turn.candidates):
        is_stopped = turn.decisions[place : place + 1] != ["accept"]
        if is_stopped and (blanked := blank_matches(spec, candidate)) != candidate:
            turn.candidates[place] = changed[candidate] = blanked
    judged = False
    for step in turn.steps:
        if isinstance(step, ModelCall) and step.role == "assistant":
            if judged := step.reply in changed:
                step.reply, step.reasoning = changed[step.reply or ""], None
        elif judged:
            _withhold(step, {guard.name for guard in spec.guards.output})


def blank_matches(spec: Spec, text: str) -> str:
    """Blank the parts of a text that a redacting guard's pattern or words match."""
    for guard in redacting_guards(spec):
        check = guard.when
        if not check.negate and holds_locally(check, text) and any(check.spans(text)):
            text = redact(check, text)
    return text


def without_quotes_of(spec: Spec, message: str, error: str) -> str:
    """Blank in an error's text what a guard would redact in the message that it may quote."""
    for guard in redacting_guards(spec):
        if message and holds_locally(guard.when, message) is not False:
            spans = islice(guard.when.spans(message), limits.REDACTED_SPANS)
            for quoted in {message[start:end] for start, end in spans if start < end} or {message}:
                error = error.replace(quoted, REDACTED)
    return error


def with_text(content: Content, text: str) -> Content:
    """Replace a message's text. A match may span text parts, so they become one."""
    if isinstance(content, str):
        return text
    media: list[Part] = [part for part in content if part.type != "text"]
    return [TextPart(type="text", text=text), *media]


def _withhold(step: Step, guards: set[str]) -> None:
    """Blank all of a judge's words, since they may quote the text in any form. Keep its usage."""
    if isinstance(step, GuardStep) and step.name in guards:
        step.what_happened = "The explanation is not kept, since it may quote redacted text."
    elif isinstance(step, ModelCall):
        step.messages = [{"role": each["role"], "content": REDACTED} for each in step.messages]
        step.reply, step.error = step.reply and REDACTED, step.error and REDACTED
        step.reasoning, step.tool_calls = None, []
        for attempt in step.attempts:
            attempt.error = attempt.error and REDACTED
