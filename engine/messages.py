"""Defines the messages and tools that a model is given, whatever protocol carries them.

Logs and conversations keep them as JSON, which `to_stored` writes and `from_stored` reads. The API
shows that JSON and histories are found by its digest, so its keys and their order must not change.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Self

import orjson
from pydantic import PlainSerializer, PlainValidator

from engine.formats.json_text import read_json
from engine.logs.steps import RequestedCall, ToolCall
from engine.schema.content import Content, FilePart, TextPart, text_of

StoredMessage = dict[str, Any]

# A stored assistant's message keeps the state of any protocol but `chat` under this key.
PROVIDER_STATE = "provider_state"
_OWN_KEYS = frozenset({"role", "content", "tool_calls"})
_OWN_CALL_KEYS = frozenset({"id", "type", "function"})


@dataclass(slots=True)
class SystemMessage:
    text: str

    @property
    def content(self) -> Content:
        return self.text

    def with_content(self, content: Content) -> "SystemMessage":
        return SystemMessage(text_of(content))

    def to_stored(self) -> StoredMessage:
        return {"role": "system", "content": self.text}


@dataclass(slots=True)
class UserMessage:
    """Holds a user's words. Its media are held by reference until a request is sent."""

    content: Content

    def __post_init__(self) -> None:
        if type(self.content) is list and len(self.content) == 1 and self.content[0].type == "text":
            self.content = text_of(self.content)

    def with_content(self, content: Content) -> "UserMessage":
        return UserMessage(content)

    def to_stored(self) -> StoredMessage:
        if isinstance(self.content, str):
            return {"role": "user", "content": self.content}
        return {"role": "user", "content": [part.dump() for part in self.content]}


@dataclass(slots=True)
class ProviderState:
    """Holds what a provider wants back with its message, such as signed reasoning.

    Only the protocol that wrote it reads it. Any other sends just the text and the tool calls.
    """

    protocol: str
    fields: dict[str, Any]
    call_fields: Sequence[dict[str, Any]] = ()
    """This is either empty, or has an entry for each tool call."""


@dataclass(slots=True)
class AssistantMessage:
    text: str | None
    tool_calls: Sequence[RequestedCall] = ()
    provider_state: ProviderState | None = None

    def to_stored(self) -> StoredMessage:
        stored: StoredMessage = {"role": "assistant", "content": self.text}
        if self.tool_calls:
            stored["tool_calls"] = [_stored_call(call) for call in self.tool_calls]
        if (state := self.provider_state) is None:
            return stored
        if state.protocol != "chat":
            return stored | {PROVIDER_STATE: {"protocol": state.protocol, **state.fields}}
        if state.call_fields:
            pairs = zip(state.call_fields, stored["tool_calls"], strict=True)
            stored["tool_calls"] = [fields | call for fields, call in pairs]
        return state.fields | stored


@dataclass(slots=True)
class ToolMessage:
    """Holds the result of the tool call that has the id `call_id`."""

    call_id: str
    text: str

    @classmethod
    def answering(cls, call: ToolCall) -> Self:
        answer = call.result if call.status == "ok" else {"error": call.error}
        return cls(call.id, answer if isinstance(answer, str) else orjson.dumps(answer).decode())

    @property
    def is_error(self) -> bool:
        """Tell whether the result is an error and nothing else, as `answering` writes one."""
        answer = read_arguments(self.text) if '"error"' in self.text else None
        return isinstance(answer, dict) and answer.keys() == {"error"} and bool(answer["error"])

    def to_stored(self) -> StoredMessage:
        return {"role": "tool", "tool_call_id": self.call_id, "content": self.text}


# Histories share their messages, so a message is replaced and never changed.
Message = SystemMessage | UserMessage | AssistantMessage | ToolMessage


@dataclass(slots=True)
class ToolDefinition:
    name: str
    description: str | None = None
    parameters: dict[str, Any] | None = None
    strict: bool | None = None

    def given_fields(self) -> dict[str, Any]:
        fields = {name: getattr(self, name) for name in self.__slots__}
        return {name: value for name, value in fields.items() if value is not None}

    def to_stored(self) -> dict[str, Any]:
        return {"type": "function", "function": self.given_fields()}


def to_stored(messages: Sequence[Message]) -> list[StoredMessage]:
    return [message.to_stored() for message in messages]


def from_stored(stored: Sequence[StoredMessage]) -> list[Message]:
    """Read what `to_stored` wrote. It is not validated again, so a new limit cannot refuse it."""
    return [_read_stored(each) for each in stored]


def read_arguments(text: str) -> dict[str, Any] | str:
    """Return the object that a model wrote as a call's arguments, or the text if it is not one."""
    try:
        arguments = read_json(text) if text.strip() else {}
    except ValueError:
        return text
    return arguments if isinstance(arguments, dict) else text


def user_places(messages: Sequence[Message]) -> list[int]:
    """Return the index of each of the user's messages, which is where each turn begins."""
    return [place for place, message in enumerate(messages) if type(message) is UserMessage]


def split_at_last_turn(
    history: Sequence[Message],
) -> tuple[list[Message], UserMessage, list[Message]] | None:
    """Return what precedes the user's last message, that message, and what follows it.

    The system's messages join the prompt wherever they stand, so all of them count as preceding.
    """
    for place in reversed(range(len(history))):
        if isinstance(message := history[place], UserMessage):
            rest = history[place + 1 :]
            before = [*history[:place], *(each for each in rest if type(each) is SystemMessage)]
            return before, message, [each for each in rest if type(each) is not SystemMessage]
    return None


def _stored_call(call: RequestedCall) -> dict[str, Any]:
    function = {"name": call.name, "arguments": call.arguments}
    return {"id": call.id, "type": "function", "function": function}


def _read_stored(stored: StoredMessage) -> Message:
    role, content = stored["role"], stored.get("content")
    if role == "assistant":
        return AssistantMessage(content) if len(stored) <= 2 else _read_assistant(stored)
    if role == "tool":
        return ToolMessage(stored["tool_call_id"], content or "")
    if isinstance(content, list):
        kinds = ((TextPart if part["type"] == "text" else FilePart, part) for part in content)
        content = [kind.model_construct(**part) for kind, part in kinds]
    return UserMessage(content or "") if role == "user" else SystemMessage(text_of(content or ""))


def _read_assistant(stored: StoredMessage) -> AssistantMessage:
    stored_calls = stored.get("tool_calls", ())
    calls = [RequestedCall(id=call["id"], **call["function"]) for call in stored_calls]
    if kept := stored.get(PROVIDER_STATE):
        fields = {key: value for key, value in kept.items() if key != "protocol"}
        return AssistantMessage(stored["content"], calls, ProviderState(kept["protocol"], fields))
    fields = {key: value for key, value in stored.items() if key not in _OWN_KEYS}
    of_calls = [{k: v for k, v in call.items() if k not in _OWN_CALL_KEYS} for call in stored_calls]
    state = ProviderState("chat", fields, of_calls) if fields or any(of_calls) else None
    return AssistantMessage(stored["content"], calls, state)


def _as_messages(given: Sequence[Any]) -> list[Message]:
    return [_read_stored(each) if type(each) is dict else each for each in given]


def _as_tools(given: Sequence[Any]) -> list[ToolDefinition]:
    return [ToolDefinition(**each["function"]) if type(each) is dict else each for each in given]


# These two are for fields of pydantic models that are stored as JSON.
MessageList = Annotated[list[Message], PlainValidator(_as_messages), PlainSerializer(to_stored)]
ToolList = Annotated[
    list[ToolDefinition],
    PlainValidator(_as_tools),
    PlainSerializer(lambda tools: [tool.to_stored() for tool in tools]),
]
