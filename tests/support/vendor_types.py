"""Checks requests and replies against the types that OpenAI and Anthropic publish."""

import collections.abc
import types
import typing
from functools import cache

import anthropic.types
import openai.types.chat
import openai.types.responses
import typing_extensions
from anthropic.types import message_create_params
from openai.types.chat import completion_create_params
from openai.types.responses import response_create_params
from pydantic import TypeAdapter

_REQUESTS = {
    "chat": completion_create_params.CompletionCreateParams,
    "responses": response_create_params.ResponseCreateParams,
    "messages": message_create_params.MessageCreateParams,
}
_REPLIES = {
    "chat": openai.types.chat.ChatCompletion,
    "responses": openai.types.responses.Response,
    "messages": anthropic.types.Message,
}
_EVENTS = {
    "chat": openai.types.chat.ChatCompletionChunk,
    "responses": openai.types.responses.ResponseStreamEvent,
    "messages": anthropic.types.RawMessageStreamEvent,
}
_adapter = cache(
    lambda protocol, is_event: TypeAdapter((_EVENTS if is_event else _REPLIES)[protocol])
)
_hints = cache(lambda kind: typing_extensions.get_type_hints(kind, include_extras=True))


def checked_reply(protocol, reply, *, is_event=False):
    _adapter(protocol, is_event).validate_python(reply)
    return reply


def request_fault(protocol, body):
    """Say what is wrong with a request, or return None. pydantic would pass unknown keys."""
    return _fault(body, _REQUESTS[protocol], "body")


def _fault(value, kind, path):
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Annotated, typing.Required, typing.NotRequired):
        return _fault(value, arguments[0], path)
    if origin in (typing.Union, types.UnionType):
        faults = [_fault(value, each, path) for each in arguments]
        return None if None in faults else max(faults, key=lambda fault: fault.index(" "))
    if typing_extensions.is_typeddict(kind) and isinstance(value, dict):
        return _fault_in_object(value, _hints(kind), path)
    if origin is typing.Literal:
        fits = value in arguments
    elif origin is dict:
        fits = isinstance(value, dict)
    elif origin in (list, collections.abc.Iterable, collections.abc.Sequence):
        if isinstance(value, list):
            faults = (_fault(each, arguments[0], f"{path}.{n}") for n, each in enumerate(value))
            return next(filter(None, faults), None)
        fits = False
    elif kind is object:
        fits = True
    else:
        fits = type(value) is kind or (kind is float and type(value) is int)
    return None if fits else f"{path} cannot be {value!r}"


def _fault_in_object(value, hints, path):
    if "type" in value and "type" in hints and _fault(value["type"], hints["type"], path):
        return f"{path} has another type"
    for name, kind in hints.items():
        if typing.get_origin(kind) is typing.Required and name not in value:
            return f"{path}.{name} is required"
    for name, each in value.items():
        if name not in hints:
            return f"{path}.{name} is unknown"
        if fault := _fault(each, hints[name], f"{path}.{name}"):
            return fault
    return None
