"""Asks a model for a JSON object. Not every server honours a format, so replies are checked."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

from engine.errors import RunError
from engine.formats.json_text import read_json
from engine.logs.steps import Step
from engine.messages import AssistantMessage, Message, UserMessage
from engine.model.calls import Calls, ModelReply
from engine.protocols.failures import ProviderError, excerpt
from engine.protocols.finish_reasons import CUT_OFF, FILTERED
from engine.schema.spec import ModelChoice, Role

T = TypeVar("T")

_ABOUT_THE_FORMAT = re.compile(r"response_format|json_schema|output_config|grammar", re.IGNORECASE)


async def ask_for_object(
    calls: Calls,
    role: Role,
    choice: ModelChoice,
    messages: list[Message],
    steps: list[Step],
    *,
    schema: dict[str, Any],
    read: Callable[[dict[str, Any] | None, str], T | None],
    attempts: int = 3,
) -> T:
    """Ask until `read` makes something of the reply's object, if it is one, and of its text.

    `messages` must state the format too, for servers that ignore or refuse a schema.
    """
    asked, text, cut_off = messages, "", False
    for _ in range(attempts):
        reply = await _ask(calls, role, choice, asked, steps, schema)
        text, cut_off = reply.text or "", reply.step.finish_reason == CUT_OFF
        is_partial = cut_off or reply.step.finish_reason == FILTERED
        if (result := read(object_in(text, cut_off=is_partial), text)) is not None:
            return result
        fields = ", ".join(f'"{name}"' for name in schema.get("properties", ()))
        reminder = f"That could not be read. Answer with one JSON object alone, with {fields}."
        asked = [
            *messages,
            AssistantMessage(text[:2000].strip() or "(nothing)"),
            UserMessage(reminder),
        ]
    advice = f" It was cut off: raise max_tokens in {role}.parameters." if cut_off else ""
    raise RunError(
        f"The {role} gave no readable answer in {attempts} attempts. "
        f'Its last was "{excerpt(text, ())}".{advice}'
    )


async def _ask(
    calls: Calls,
    role: Role,
    choice: ModelChoice,
    messages: list[Message],
    steps: list[Step],
    schema: dict[str, Any],
) -> ModelReply:
    model = (choice.provider, choice.model)
    if model not in calls.without_formats and "response_format" not in choice.parameters:
        try:
            return await calls.chat(role, choice, messages, steps, answer_schema=schema)
        except ProviderError as error:
            may_be_format = error.status in (400, 422) or _ABOUT_THE_FORMAT.search(str(error))
            if error.filtered or error.lasting or not may_be_format:
                raise
            calls.without_formats.add(model)
    return await calls.chat(role, choice, messages, steps)


def object_in(text: str, *, cut_off: bool = False) -> dict[str, Any] | None:
    """Find the object that a reply gives as its answer: all of it, its one code fence, or its end.

    An object in the middle of prose is not taken. It may be a quote from the text being judged.
    Nor is one that may be a draft: one beside another object, or in a reply that was cut off.
    """
    # Some chat templates open the reasoning block themselves, so only its end is in the reply.
    answer = text.rpartition("</think>")[2]
    candidates = [text, answer]
    before, _, rest = answer.partition("```")
    fenced, closed, after = rest.rpartition("```")
    if closed and not cut_off and "{" not in before + after:
        candidates.append(fenced[4:] if fenced[:4].lower() == "json" else fenced)
    if not cut_off and "{" in answer:
        candidates.append(answer[answer.index("{") :])
    for candidate in candidates:
        try:
            value = read_json(candidate)
        except ValueError:
            continue
        if isinstance(value, dict):
            return value
    return None
