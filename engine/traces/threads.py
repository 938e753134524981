"""Sorts a trace's model calls into threads, and finds the one that is the talk with the user.

A thread is the calls of one agent, or of agents that hand over to each other. The others are side
calls: a sub-agent's, a guard model's, or one that writes a title. No convention marks them.
"""

import re
from collections.abc import Collection, Hashable, Iterator
from itertools import pairwise

from engine.messages import AssistantMessage, ToolMessage, UserMessage
from engine.schema.content import text_of
from engine.traces.json_values import parsed
from engine.traces.operation import Operation

Thread = list[Operation]

_HANDOVERS = ("transfer_to", "handoff", "hand_off")
_CHORE = re.compile(
    r"\b(title|classif|moderat|categori[sz]|rewrite|rephrase|summari[sz]e|sentiment|unsafe"
    r"|jailbreak|injection|guardrail|follow-up questions)",
    re.IGNORECASE,
)
_OPENING = 300
_SHARED_OPENING = 20


def threads_of(calls: list[Operation]) -> list[Thread]:
    threads: list[Thread] = []
    known: dict[Hashable, Thread] = {}
    for call in calls:
        keys = ((call.is_aside, key) for key in _continues(call))
        thread = next((known[key] for key in keys if key in known), None)
        if thread is None:
            threads.append(thread := [])
        thread.append(call)
        known.pop((call.is_aside, "handover"), None)
        known.update(((call.is_aside, key), thread) for key in _leaves(call))
    return threads


def main_thread(threads: list[Thread], replies: Collection[str]) -> Thread:
    """Choose the talk with the user. `replies` are what the app's own spans say it answered."""

    def likelihood(thread: Thread) -> tuple[int, ...]:
        first, last = thread[0], thread[-1]
        reply = (last.output and last.output.text) or ""
        instructions = first.system_prompt or _said(first)
        signs_of_a_chore = (
            bool(_CHORE.search(instructions[:_OPENING])),
            bool(reply) and (len(reply.split(maxsplit=1)) < 2 or parsed(reply) is not reply),
        )
        return (
            not first.is_aside,
            reply in replies,
            any(call.tools or call.asks_for_tools for call in thread),
            -sum(signs_of_a_chore),
            sum(type(each) is UserMessage for each in last.messages),
            # A failed call has no reply to measure, and a side call must not hide its failure.
            last.span.error is not None,
            len(reply) or last.output_tokens or 0,
        )

    return threads[0] if len(threads) == 1 else max(threads, key=likelihood)


def turns_of(thread: Thread) -> list[Thread]:
    """Split a thread wherever the user has spoken again."""
    turns = [thread[:1]]
    for before, call in pairwise(thread):
        # Frameworks add messages in the user's name while tools run, such as a tool's picture.
        if call.last_said and not before.asks_for_tools and _asked(call) != _asked(before):
            turns.append([])
        turns[-1].append(call)
    return turns


def _continues(call: Operation) -> Iterator[Hashable]:
    """List the marks that an earlier call of the same thread would have left.

    A side call may be shown the whole conversation too. So a call that takes up a tool's result
    must have tools itself, or a prompt like that of the call which asked.
    """
    likeness = _likeness(call)
    takes_over = None if call.tools else likeness[0]
    for message in reversed(call.messages):
        if type(message) is ToolMessage:
            yield "call", message.call_id, takes_over
        elif type(message) is AssistantMessage:
            yield from (("call", asked.id, takes_over) for asked in message.tool_calls)
            yield "reply", likeness, message.text
            break
    yield _identity(call)
    yield "handover"


def _leaves(call: Operation) -> Iterator[Hashable]:
    yield _identity(call)
    if call.output is None:
        return
    likeness = _likeness(call)
    if call.output.text:
        yield "reply", likeness, call.output.text
    for asked in call.output.tool_calls:
        if asked.id:
            yield from (("call", asked.id, None), ("call", asked.id, likeness[0]))
        if asked.name.startswith(_HANDOVERS):
            yield "handover"


def _identity(call: Operation) -> Hashable:
    """Tell agents apart. Calls with no prompt and no tools are alike only if one is a retry."""
    prompt, tools = call.system_prompt, tuple(tool.name for tool in call.tools)
    return (prompt, tools) if prompt or tools else _asked(call)


def _likeness(call: Operation) -> tuple[str, bool]:
    """Describe an agent loosely, since its prompt may hold the time or passages that it found."""
    return call.system_prompt[:_SHARED_OPENING], bool(call.tools)


def _asked(call: Operation) -> tuple[int, str]:
    return sum(type(each) is UserMessage for each in call.messages), _said(call)


def _said(call: Operation) -> str:
    return text_of(said.content) if (said := call.last_said) else ""
