"""Imports conversations in OpenAI's chat format, one to a line, as used for fine-tuning."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import orjson

from engine.errors import Invalid
from engine.messages import (
    AssistantMessage,
    Message,
    SystemMessage,
    ToolMessage,
    UserMessage,
    read_arguments,
    user_places,
)
from engine.protocols.chat.callers import read_history
from engine.schema.case import Case
from engine.scrubbing import scrub_json
from engine.traces.redaction import redacted_messages
from engine.wording import counted
from testcases.imports.formats.columns import EXPECTED
from testcases.imports.formats.parsed_file import CoveredFields, Diagnostic, ParsedCase, ParsedFile
from testcases.imports.formats.recorded import (
    ANOTHER_REPLY,
    RecordedAssistant,
    RecordedCases,
    reply_check,
)
from testcases.imports.formats.source import Source, unknown_keys
from testcases.imports.formats.suite import add_case, listed
from testcases.recorded.bugs import NOT_AGAIN
from testcases.recorded.history import outside_recording, tool_result, turns_of_messages

_Object = dict[str, Any]

_OF_THE_REQUEST = ("tools", "functions", "parallel_tool_calls", "tool_choice", "model", "metadata")
_KEYS = {"messages", *_OF_THE_REQUEST, *Case.model_fields}


class _Chat(NamedTuple):
    record: _Object
    history: list[Message]
    path: str


def recognises(source: Source) -> bool:
    document = source.document
    if isinstance(document, dict):
        return "messages" in document
    return isinstance(document, list) and any(map(_is_chat, document))


def _is_chat(item: Any) -> bool:
    return isinstance(item, list) or (isinstance(item, dict) and "messages" in item)


def read(source: Source) -> ParsedFile:
    parsed_file, document = ParsedFile("chat"), source.document
    items = [("", document)] if isinstance(document, dict) else listed(parsed_file, document, "")
    chats: list[_Chat] = []
    for path, item in items:
        if parsed_file.has_too_many_faults:
            break
        if not _is_chat(item):
            if isinstance(item, dict) and (unknown := unknown_keys(item, _KEYS, path)):
                parsed_file.faults += unknown
            else:
                add_case(parsed_file, item, path)
            continue
        record = {"messages": item} if isinstance(item, list) else item
        parsed_file.faults += unknown_keys(record, _KEYS, path)
        try:
            record = _made_safe(record, source)
            history = read_history(record["messages"])
        except Invalid as error:
            problems = error.under(path).problems
            parsed_file.faults += [Diagnostic(each.message, each.field) for each in problems]
            continue
        if not user_places(history):
            parsed_file.warn("Left out, since the user says nothing in this conversation.", path)
            continue
        chats.append(_Chat(record, history, path))
        if not source.options.went_wrong:
            parsed_file.entries.append(_entry(record, history, path, source.options.expected_as))
    spec = _assistant_of(chats).spec_for(source, parsed_file)
    if spec and source.options.went_wrong:
        cases = RecordedCases(parsed_file, spec, source.options)
        for record, history, path in chats:
            if not parsed_file.has_too_many_faults:
                recording = outside_recording([], turns_of_messages(history))
                cases.add(recording, ParsedCase(_own_fields(record), path))
    _warn_of_unused(parsed_file, chats)
    return parsed_file


def _made_safe(record: _Object, source: Source) -> _Object:
    """Blank secrets, and apply the guards to a chat that went wrong, which is a real user's.

    Any other chat may be written to test a guard, so it keeps what the guards match.
    """
    if source.secrets:
        try:
            record = scrub_json(record, source.secrets)
        except RecursionError:
            raise Invalid.at("messages", "This is nested too deeply.") from None
    messages = _normalized_messages(record["messages"])
    if source.options.went_wrong:
        messages = redacted_messages(messages, source.guards)
    return record | {"messages": messages}


def _assistant_of(chats: list[_Chat]) -> RecordedAssistant:
    assistant = RecordedAssistant()
    for record, history, _ in chats:
        prompt = "\n\n".join(each.text for each in history if isinstance(each, SystemMessage))
        replies = (each for each in history if isinstance(each, AssistantMessage))
        called = (call.name for reply in replies for call in reply.tool_calls)
        tools = record.get("tools") or record.get("functions")
        assistant.add(prompt, record.get("model"), tools, called)
    return assistant


def _warn_of_unused(parsed_file: ParsedFile, chats: list[_Chat]) -> None:
    left_out = {key for chat in chats for key in chat.record if key in _OF_THE_REQUEST}
    if parsed_file.setup:
        left_out -= {"tools", "functions", "model"}
    elif instructed := sum(SystemMessage in map(type, chat.history) for chat in chats):
        some = counted(instructed, "conversation")
        parsed_file.warn(f"Left out the system message of {some}: the assistant's prompt is used.")
    if left_out:
        parsed_file.warn(
            f"Left out, since a case has no such field: {', '.join(sorted(left_out))}."
        )


def _own_fields(record: _Object) -> _Object:
    return {key: value for key, value in record.items() if key in Case.model_fields}


def _entry(
    record: _Object, history: list[Message], path: str, expected_as: str | None
) -> ParsedCase:
    own = _own_fields(record)
    transcript, rules = _replayed(history)
    data: dict[str, Any] = {"transcript": transcript, "stub_rules": rules, **own}
    last = history[-1]
    if expected_as and isinstance(last, AssistantMessage) and last.text:
        check = reply_check(expected_as, last.text)
        if isinstance(given := data.get("evaluations", []), list):
            data["evaluations"] = [*given, check]
    fields = frozenset({"transcript", "stub_rules", *own})
    # The checks of an earlier import with `went_wrong` would forbid what this one expects.
    checks = frozenset([NOT_AGAIN, ANOTHER_REPLY, *([EXPECTED] if expected_as else [])])
    return ParsedCase(data, path, covers=CoveredFields(fields, checks=checks))


def _replayed(history: list[Message]) -> tuple[list[_Object], dict[str, list[_Object]]]:
    """Build the user's turns, each expecting the tool calls that followed it, and stubs that answer
    those calls.
    """
    transcript: list[_Object] = []
    rules: dict[str, list[_Object]] = defaultdict(list)
    asked: dict[str, tuple[str, _Object]] = {}
    calls: list[dict[str, list[_Object]]] = []
    for message in history:
        if isinstance(message, UserMessage):
            said = message.to_stored()["content"]
            transcript.append(
                {"role": "user", "text" if isinstance(said, str) else "content": said}
            )
            calls.append(defaultdict(list))
        elif isinstance(message, ToolMessage) and message.call_id in asked:
            tool, arguments = asked[message.call_id]
            rules[tool].append({"when": arguments, "result": tool_result(message.text), "times": 1})
        for call in message.tool_calls if calls and isinstance(message, AssistantMessage) else ():
            tool, given = call.name, read_arguments(call.arguments)
            asked[call.id] = (tool, given if isinstance(given, dict) else {})
            calls[-1][tool].append(asked[call.id][1])
    for turn, made in zip(transcript, calls, strict=True):
        if made:
            turn["expect"] = {
                f"tool:{tool}": each if len(each) > 1 else each[0] or "called"
                for tool, each in made.items()
            }
    for recorded in rules.values():
        # The last result for each call is reused, however often the call is repeated.
        for rule in {orjson.dumps(rule["when"]): rule for rule in recorded}.values():
            del rule["times"]
    return transcript, dict(rules)


def _normalized_messages(messages: Any) -> Any:
    """Normalize messages that use `function_call`, lack ids, or have arguments that are
    not text.
    """
    if not isinstance(messages, list):
        return messages
    present, waiting = [], _PendingCalls([])
    for index, message in enumerate(messages):
        match message:
            case {"tool_calls": [_, *_]} | {"function_call": dict()}:
                given = message.get("tool_calls") or [{"function": message["function_call"]}]
                calls = [_call(call, f"{index}.{place}") for place, call in enumerate(given)]
                waiting = _PendingCalls(calls)
                message = message | {"tool_calls": calls}
            case {"role": "tool" | "function"}:
                message = message | {"role": "tool", "tool_call_id": waiting.answered_by(message)}
        present.append(message)
    return present


class _PendingCalls:
    """Holds one message's unanswered tool calls.

    A result is matched by id, or else by name, or else by order.
    """

    def __init__(self, calls: list[Any]) -> None:
        ids: dict[str | None, list[str]] = defaultdict(list)
        for call in calls:
            match call:
                case {"id": str(call_id), "function": {"name": str(name)}}:
                    ids[name].append(call_id)
                    ids[None].append(call_id)
        self._ids: dict[str | None, Iterator[str]] = {name: iter(ids[name]) for name in ids}
        self._answered: set[str] = set()

    def answered_by(self, result: _Object) -> Any:
        """Return the id of the call that a result answers, or None if there is no such call."""
        ids = self._ids.get(str(result["name"]) if result.get("name") else None, iter(()))
        unanswered = (each for each in ids if each not in self._answered)
        call_id = result.get("tool_call_id") or next(unanswered, None)
        self._answered.add(str(call_id))
        return call_id


def _call(call: Any, spare_id: str) -> Any:
    match call:
        case {"function": {"arguments": dict() as arguments} as function}:
            text = orjson.dumps(arguments, default=float).decode()
            call = call | {"function": {**function, "arguments": text}}
    return {"id": spare_id, **call} if isinstance(call, dict) else call
