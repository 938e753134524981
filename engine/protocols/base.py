"""Defines what a protocol does: it writes a request's body, and reads the answer to it."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any, Generic, Literal, TypeVar

import orjson

from engine.errors import RunError
from engine.messages import Message, ProviderState, ToolDefinition
from engine.protocols.failures import ProviderError
from engine.protocols.reply_buffer import ReplyBuffer
from engine.schema.content import FilePart, Part, TextPart

Body = dict[str, Any]
FileKey = tuple[str, str, str | None]
# This sends a body through the outbound client, and hands the answer's bytes to the callback until
# that returns True. It raises `ProviderError` for a refusal, and `OutboundError` for no answer.
Post = Callable[[bytes, Callable[[bytes], bool]], Coroutine[Any, Any, None]]

_ROUTE = re.compile(r"/chat/completions$|(?<=/v1)/(responses|messages)$")


@dataclass(frozen=True)
class Attachment:
    """Holds a file that is ready to be sent, as a link or as a `data:` URL in base64."""

    kind: Literal["image", "video", "audio", "pdf"]
    url: str

    @property
    def mime_type(self) -> str:
        return self.url[len("data:") : self.url.index(";")]

    @property
    def base64(self) -> str:
        return self.url.partition(",")[2]


@dataclass(slots=True)
class ModelRequest:
    """Holds all that one call asks of a model. Only its first message may be the system's."""

    model: str
    messages: Sequence[Message]
    parameters: Mapping[str, Any] = field(default_factory=dict)
    tools: Sequence[ToolDefinition] = ()
    files: Mapping[FileKey, TextPart | Attachment] = field(default_factory=dict)
    answer_schema: dict[str, Any] | None = None
    """The reply must be a JSON object that fits this schema."""
    stream: bool = False

    def loaded(self, part: Part) -> TextPart | Attachment:
        return self.files[file_key(part)] if isinstance(part, FilePart) else part


def file_key(part: FilePart) -> FileKey:
    return part.type, part.file_uri, part.mime_type


class Reader(ABC):
    """Reads the answer to one attempt into a `ReplyBuffer`."""

    def __init__(self, reply: ReplyBuffer, confidential: Sequence[str]) -> None:
        self.reply = reply
        self.confidential = confidential

    @abstractmethod
    def feed(self, data: bytes) -> bool:
        """Take the next bytes, and return True once the answer has said that it is complete."""

    @abstractmethod
    def end(self) -> None:
        """Finish reading, and raise `ProviderError` unless the answer was whole."""

    def reasoning(self) -> str:
        return "".join(self.reply.reasoning).strip()

    def reported_calls(self) -> Any:
        """Return an agent's list of the tool calls that it made itself, or None if it gave none."""
        return None

    def provider_state(self) -> ProviderState | None:
        """Return what must be sent back with this reply in later requests, without secrets."""
        return None


R = TypeVar("R", bound=Reader)


class Route(Generic[R]):
    """Says how a body reaches one of a provider's URLs, and what to do if it is refused."""

    path: str

    def url(self, base_url: str, path: str | None = None) -> str:
        base, mark, query = base_url.partition("?")
        return without_route(base) + (path or self.path) + mark + query

    def headers(self, body: Body) -> dict[str, str]:
        """Return the headers that the protocol requires, besides the provider's own."""
        return {}

    async def load(self) -> None:
        """Import what the protocol needs, so that the import is not timed as part of a call."""

    async def deliver(self, post: Post, body: Body, reader: R) -> None:
        await post(orjson.dumps(body), reader.feed)

    def adapt(self, body: Body, error: ProviderError) -> bool:
        """Take out of the body what the refusal is about, and return True to send it again.

        It returns True only if it changed the body, and never undoes a change, so attempts end.
        """
        return False

    def advice(self, error: ProviderError) -> str:
        """Return a sentence that tells the user how to get past this refusal, if there is one."""
        return ""


class ModelProtocol(Route[Any], ABC):
    limit_parameters: tuple[str, ...]
    """These fields of a body limit the reply's tokens. The usual one is first."""
    needs_limit = False
    """The protocol refuses a body that does not limit the reply."""
    model_list_query: Mapping[str, str] = {}
    """These parameters make `GET /models` list all of them at once."""

    @abstractmethod
    def body(self, request: ModelRequest) -> Body:
        """Write the request's body, or raise `RunError` if the protocol cannot carry it."""

    @abstractmethod
    def reader(self, body: Body, reply: ReplyBuffer, confidential: Sequence[str]) -> Reader:
        """Make a reader for one attempt at sending this body."""

    def reply_limit(self, parameters: Mapping[str, Any]) -> int | None:
        """Return the limit on the reply's tokens that the user set, under any of its names."""
        if not parameters:
            return None
        names = ("max_tokens", "max_completion_tokens", *self.limit_parameters)
        given = (parameters.get(name) for name in names)
        return max((int(n) for n in given if isinstance(n, int | float) and n > 0), default=None)

    def lowest_limit(self, body: Body) -> int:
        """Return the lowest limit on the reply's tokens that a provider accepts for this body."""
        return 1


class CallIds:
    """Gives a history's tool calls ids that are unique and that a protocol accepts.

    Another provider may have written the history, with ids of its own kind or the same id twice.
    """

    def __init__(self, valid: re.Pattern[str]) -> None:
        self._valid = valid
        self._latest: dict[str, str] = {}
        self._used: set[str] = set()

    def of_call(self, call_id: str) -> str:
        sent = call_id
        while sent in self._used or not self._valid.fullmatch(sent):
            sent = short_call_id(f"{len(self._used)}:{sent}")
        self._used.add(sent)
        self._latest[call_id] = sent
        return sent

    def of_result(self, call_id: str) -> str:
        return self._latest.get(call_id, call_id)


def short_call_id(call_id: str) -> str:
    """Derive an id of nine letters and digits, which even Mistral accepts."""
    return sha256(call_id.encode()).hexdigest()[:9]


def without_route(base_url: str) -> str:
    """Remove the route from a base URL that was copied from an example request."""
    return _ROUTE.sub("", base_url.rstrip("/"))


def json_schema_format(schema: dict[str, Any]) -> dict[str, Any]:
    """Describe an answer's schema as both of OpenAI's protocols do."""
    # Strict mode is refused for a schema that allows other fields or leaves one optional.
    closed = schema.get("additionalProperties") is False
    strict = closed and set(schema.get("required", ())) == set(schema.get("properties", ()))
    return {"name": "answer", "schema": schema, "strict": strict}


def set_within(body: Body, name: str, key: str, value: Any) -> None:
    """Set `body[name][key]` unless the user did. The user's own object is left unchanged."""
    given = body.get(name) or {}
    if isinstance(given, dict):
        body[name] = {key: value, **given}


def drop_neutral_parameters(body: Body) -> None:
    """Remove the chat parameters whose values ask for nothing, which other protocols refuse."""
    for name in ("frequency_penalty", "presence_penalty", "logit_bias", "logprobs", "stop"):
        if not body.get(name):
            body.pop(name, None)


def cannot_carry(protocol: str, file: Attachment) -> RunError:
    return RunError(
        f"The protocol {protocol} cannot carry {file.kind}. "
        "Use a provider whose protocol is chat, with a model that takes it."
    )
