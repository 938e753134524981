"""Logs each traced tool call once, from whichever of three places knows of it.

These are the model's request, the tool's own span, and the messages of a later model call. Ids
alone cannot match them up: some senders leave ids out, repeat them, or give a request and its
result different ones.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import orjson

from engine.logs.steps import RequestedCall, ToolCall
from engine.messages import AssistantMessage, Message, ToolMessage, UserMessage, read_arguments
from engine.traces.json_values import as_text, parsed
from engine.traces.operation import Operation

NO_RESULT = "The trace does not hold this call's result."


@dataclass(slots=True, eq=False)
class TracedCall:
    step: ToolCall
    at_ns: int
    """This is when the call was asked for."""
    has_result: bool = False

    @property
    def keys(self) -> list[Hashable]:
        """List what may identify the call, from the surest to the loosest."""
        step = self.step
        return [(step.tool, step.id), _request_key(step), step.tool]


class _Queues:
    """Hands out each call once: the earliest that has the surest of some keys."""

    def __init__(self) -> None:
        self._queues: defaultdict[Hashable, deque[TracedCall]] = defaultdict(deque)
        self._taken: set[TracedCall] = set()

    def add(self, call: TracedCall, keys: Sequence[Hashable]) -> None:
        for key in keys:
            self._queues[key].append(call)

    def take(self, keys: Sequence[Hashable]) -> TracedCall | None:
        for key in keys:
            queue = self._queues[key]
            while queue:
                if (call := queue.popleft()) not in self._taken:
                    self._taken.add(call)
                    return call
        return None


def calls_in_turn(turn: list[Operation]) -> list[TracedCall]:
    """List the calls that a turn's model asked for, also in the traces before this one."""
    calls: list[TracedCall] = []
    by_request: defaultdict[Hashable, list[TracedCall]] = defaultdict(list)
    asked_last: list[TracedCall] = []
    said = turn[0].last_said

    def add(step: ToolCall, at_ns: int) -> TracedCall:
        calls.append(call := TracedCall(step, at_ns))
        by_request[_request_key(step)].append(call)
        return call

    for model_call in turn:
        seen: Counter[Hashable] = Counter()
        for requests, results in _exchanges(_since(said, model_call.messages)):
            asked = []
            for step in map(_step_for, requests):
                known = by_request[key := _request_key(step)]
                is_new = seen[key] >= len(known)
                asked.append(
                    add(step, model_call.span.start_ns - 1) if is_new else known[seen[key]]
                )
                seen[key] += 1
            # Where the provider keeps the history, results come without their requests.
            _answer(asked or asked_last, results)
        for call in asked_last:
            _mark_as_made(call.step)
        requests = model_call.output.tool_calls if model_call.output else ()
        asked_last = [add(_step_for(each), model_call.span.start_ns) for each in requests]
    return calls


def with_spans(calls: list[TracedCall], spans: list[Operation]) -> list[TracedCall]:
    """Complete the calls from the tools' own spans, and add those that no model asked for."""
    waiting = _Queues()
    for call in calls:
        waiting.add(call, call.keys)
    ran = {span: TracedCall(_step_of(span), span.span.start_ns) for span in spans}
    matched: dict[Operation, TracedCall] = {}
    # Sure matches are all made first, so that a loose one cannot take another span's call.
    for sureness in range(3):
        for span, own in ran.items():
            if span not in matched and (found := waiting.take([own.keys[sureness]])):
                matched[span] = found
    for span, own in ran.items():
        _complete(matched.get(span, own), span)
    every = [*calls, *(own for span, own in ran.items() if span not in matched)]
    for number, call in enumerate(every):
        call.step.id = call.step.id or f"traced_{number}"
        if call.step.status == "ok" and not call.has_result:
            call.step.warning = NO_RESULT
    return every


def _since(said: UserMessage | None, messages: list[Message]) -> list[Message]:
    """Return what follows the message that began the turn, or else the user's last message."""
    places = [place for place, each in enumerate(messages) if type(each) is UserMessage]
    same = [place for place in places if messages[place] == said]
    return messages[(same or places or [-1])[-1] + 1 :]


def _exchanges(
    messages: list[Message],
) -> Iterator[tuple[Sequence[RequestedCall], list[ToolMessage]]]:
    requests: Sequence[RequestedCall] = ()
    results: list[ToolMessage] = []
    for message in messages:
        if type(message) is ToolMessage:
            results.append(message)
        elif type(message) is AssistantMessage and message.tool_calls:
            if requests or results:
                yield requests, results
            requests, results = message.tool_calls, []
    if requests or results:
        yield requests, results


def _answer(asked: list[TracedCall], results: list[ToolMessage]) -> None:
    """Give each call the result with its id, and those that are left the others, in order."""
    waiting = _Queues()
    for each in asked:
        waiting.add(each, [each.step.id, None])
    by_id = [waiting.take([result.call_id]) for result in results]
    for result, found in zip(results, by_id, strict=True):
        if (call := found or waiting.take([None])) and not call.has_result:
            call.has_result, answer = True, parsed(result.text)
            if result.is_error:
                call.step.status, call.step.error = "error", as_text(answer["error"])
            else:
                call.step.status, call.step.result = "ok", answer


def _complete(call: TracedCall, span: Operation) -> None:
    step = call.step
    step.duration_ms = span.duration_ms
    if step.arguments is None:
        step.arguments = _arguments(span.arguments)
    if span.span.error:
        step.status, step.error, step.result = "error", span.span.error, None
    elif span.result is not None and (not call.has_result or step.status == "error"):
        # What the model was told is kept otherwise, since a span may wrap the result.
        step.status, step.error, step.result = "ok", None, parsed(span.result)
        call.has_result = True
    _mark_as_made(step)


def _mark_as_made(step: ToolCall) -> None:
    if step.status == "waiting":
        step.status = "ok"


def _step_for(request: RequestedCall) -> ToolCall:
    arguments = read_arguments(request.arguments)
    return ToolCall(
        id=request.id, tool=request.name, arguments=arguments, status="waiting", mode="reported"
    )


def _step_of(span: Operation) -> ToolCall:
    arguments = _arguments(span.arguments)
    return ToolCall(
        id=span.call_id or "", tool=span.tool or "", arguments=arguments, mode="reported"
    )


def _arguments(recorded: Any) -> Any:
    value = parsed(recorded)
    return parsed(value) if isinstance(value, str) else value


def _request_key(step: ToolCall) -> Hashable:
    return step.tool, orjson.dumps(step.arguments, option=orjson.OPT_SORT_KEYS)
