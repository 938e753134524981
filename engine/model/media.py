"""Loads the files that messages refer to. A part is sent or refused, never dropped."""

import asyncio
import base64
import mimetypes
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote_to_bytes, urlsplit

from engine import limits
from engine.environment import RunEnvironment
from engine.errors import RunError
from engine.formats.decoding import decode_body
from engine.formats.html_text import readable_text
from engine.messages import Message, StoredMessage, UserMessage, to_stored
from engine.outbound.errors import OutboundError
from engine.protocols.base import Attachment, FileKey, file_key
from engine.schema.content import TextPart
from engine.scrubbing import scrub

_AUDIO_TYPES = {"audio/wav", "audio/x-wav", "audio/wave", "audio/vnd.wave"}
_AUDIO_TYPES |= {"audio/mpeg", "audio/mp3"}
_HTML = ("text/html", "application/xhtml+xml")
_TEXT_ENDINGS = ("/json", "+json", "/xml", "+xml", "/yaml", "/x-yaml", "/x-ndjson")
_UNTYPED = ("", "application/octet-stream", "binary/octet-stream")
# Only the server knows what media cost. These are guesses for the budget, not bounds.
_TOKENS_PER_FILE = 3000
_BYTES_PER_TOKEN = 200


@dataclass(frozen=True)
class _LoadedFile:
    part: TextPart | Attachment
    tokens: int


@dataclass(slots=True)
class LoadedMedia:
    """Holds the files of one request, and a guess at the tokens that they add to it."""

    files: dict[FileKey, TextPart | Attachment] = field(default_factory=dict)
    tokens: int = 0

    @property
    def kinds(self) -> list[str]:
        attachments = (file for file in self.files.values() if isinstance(file, Attachment))
        return list(dict.fromkeys(file.kind for file in attachments))


def for_the_log(messages: Sequence[Message]) -> list[StoredMessage]:
    """Write messages as they are logged, with embedded files cut down to their type and size."""
    logged = to_stored(messages)
    for message in logged:
        if type(message["content"]) is list:
            message["content"] = [_reference(part) for part in message["content"]]
    return logged


def _reference(value: Any, name: str = "") -> Any:
    if isinstance(value, dict):
        return {key: _reference(item, key) for key, item in value.items()}
    embedded = isinstance(value, str) and name != "text" and len(value) > 100
    if embedded and (name == "data" or value.startswith("data:")):
        return f"{value[:40]}… ({len(value):,} characters)"
    return value


class MediaLoader:
    """Loads one run's files. Each is fetched and encoded once, however many calls repeat it."""

    def __init__(self, environment: RunEnvironment) -> None:
        self._environment = environment
        self._loaded: dict[FileKey, _LoadedFile] = {}

    async def load(self, messages: Sequence[Message]) -> LoadedMedia:
        media = LoadedMedia()
        for message in messages:
            if type(message) is UserMessage and not isinstance(message.content, str):
                for key in (file_key(part) for part in message.content if part.type != "text"):
                    if key not in self._loaded:
                        self._loaded[key] = await self._resolve(*key)
                    media.files[key] = self._loaded[key].part
                    media.tokens += self._loaded[key].tokens
        return media

    async def _resolve(self, kind: str, uri: str, mime_type: str | None) -> _LoadedFile:
        linked = not uri.startswith(("upload:", "data:"))
        if linked and kind in ("image", "video"):
            return _LoadedFile(_picture(kind, uri), _TOKENS_PER_FILE)
        data, found_type = await self._load(kind, uri)
        content_type = mime_type or found_type
        if linked and _bare(content_type) in _UNTYPED:
            content_type = mimetypes.guess_type(urlsplit(uri).path)[0] or content_type
        source = uri if linked else None
        return await asyncio.to_thread(self._encode, kind, data, content_type, source)

    async def _load(self, kind: str, uri: str) -> tuple[bytes, str]:
        if uri.startswith("upload:"):
            return await self._environment.upload(uri)
        if uri.startswith("data:"):
            return await asyncio.to_thread(_read_data_url, kind, uri)
        failed = f"The {kind} part could not be fetched."
        try:
            response = await self._environment.outbound.request(
                "GET",
                uri,
                timeout=limits.FETCH_SECONDS,
                max_bytes=limits.UPLOAD_BYTES,
                follow_redirects=True,
            )
        except OutboundError as error:
            raise RunError(scrub(f"{failed} {error}", self._environment.confidential)) from None
        if response.status >= 300:
            raise RunError(f"{failed} {uri[:200]} answered {response.status}.")
        content_type = response.headers.get("Content-Type", "").encode("ascii", "ignore").decode()
        return response.body, scrub(content_type, self._environment.confidential)

    def _encode(self, kind: str, data: bytes, content_type: str, source: str | None) -> _LoadedFile:
        mime = _bare(content_type)
        family = mime.partition("/")[0]
        if not data:
            raise RunError(f"The {kind} part is empty.")
        if kind == "url" and (family == "text" or mime.endswith(_TEXT_ENDINGS)):
            return self._as_text(decode_body(data, content_type), mime, source)
        url = f"data:{mime};base64,{base64.b64encode(data).decode()}"
        if family in ("image", "video") and kind in (family, "url"):
            part = _picture(family, url)
        elif mime in _AUDIO_TYPES and kind in ("audio", "url"):
            part = Attachment("audio", url)
        elif mime == "application/pdf" and kind == "url":
            part = Attachment("pdf", url)
        else:
            taken = {"audio": "WAV or MP3", "url": "HTML, text, PDF, an image, a video, WAV or MP3"}
            raise RunError(
                f"The {kind} part holds {mime[:100] or 'a file of unknown type'}, which cannot be "
                f"given to a model. It must be {taken.get(kind, f'of a type {kind}/*')}; "
                "set the part's mime_type if the type is wrong."
            )
        by_size = 0 if family == "image" else len(data) // _BYTES_PER_TOKEN
        return _LoadedFile(part, _TOKENS_PER_FILE + by_size)

    def _as_text(self, text: str, mime: str, source: str | None) -> _LoadedFile:
        text = scrub(readable_text(text) if mime in _HTML else text, self._environment.confidential)
        if not text.strip():
            raise RunError("The url part holds no text. Scripts on a page are not run.")
        if source:
            text = f"Content of {source}:\n\n{text}"
        if (size := len(text.encode())) > limits.REPLY_BYTES:
            megabytes = limits.REPLY_BYTES // limits.MB
            raise RunError(f"The url part holds more text than the limit of {megabytes} MB.")
        return _LoadedFile(TextPart.model_construct(type="text", text=text), size)


def _bare(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def _picture(kind: str, url: str) -> Attachment:
    return Attachment("image" if kind == "image" else "video", url)


def _read_data_url(kind: str, uri: str) -> tuple[bytes, str]:
    head, _, payload = uri.removeprefix("data:").partition(",")
    data = unquote_to_bytes(payload)
    if not head.endswith(";base64"):
        return data, head or "text/plain"
    try:
        return base64.b64decode(b"".join(data.split()), validate=True), head
    except ValueError:
        raise RunError(f"The {kind} part's data: URL is not valid base64.") from None
