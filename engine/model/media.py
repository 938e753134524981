"""Turns a message's parts into what a model takes. A part is sent or refused, never dropped."""

import asyncio
import base64
import mimetypes
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote_to_bytes, urlsplit

from engine import limits
from engine.environment import RunEnvironment
from engine.errors import RunError
from engine.formats.decoding import decode_body
from engine.formats.html_text import readable_text
from engine.outbound.client import OutboundError
from engine.scrubbing import scrub

Message = dict[str, Any]

_AUDIO_FORMATS = {
    **dict.fromkeys(("audio/wav", "audio/x-wav", "audio/wave", "audio/vnd.wave"), "wav"),
    **dict.fromkeys(("audio/mpeg", "audio/mp3"), "mp3"),
}
_HTML = ("text/html", "application/xhtml+xml")
_TEXT_ENDINGS = ("/json", "+json", "/xml", "+xml", "/yaml", "/x-yaml", "/x-ndjson")
_UNTYPED = ("", "application/octet-stream", "binary/octet-stream")
# Only the server knows what media cost. These are guesses for the budget, not bounds.
_TOKENS_PER_FILE = 3000
_BYTES_PER_TOKEN = 200


@dataclass(frozen=True)
class _Resolved:
    part: dict[str, Any]
    tokens: int


@dataclass(slots=True)
class Prompt:
    sent: list[Message]
    media_tokens: int = 0
    media_kinds: tuple[str, ...] = ()


def by_reference(messages: list[Message]) -> list[Message]:
    """Messages for the log, in which embedded files are cut down to their type and size."""
    return [
        {**message, "content": [_reference(part) for part in message["content"]]}
        if isinstance(message.get("content"), list)
        else message
        for message in messages
    ]


def _reference(value: Any, name: str = "") -> Any:
    if isinstance(value, dict):
        return {key: _reference(item, key) for key, item in value.items()}
    embedded = isinstance(value, str) and name != "text" and len(value) > 100
    if embedded and (name == "data" or value.startswith("data:")):
        return f"{value[:40]}… ({len(value):,} characters)"
    return value


class Media:
    """One run's files. Each is fetched and encoded once, however many calls repeat it."""

    def __init__(self, environment: RunEnvironment) -> None:
        self._environment = environment
        self._resolved: dict[tuple[str, str, str | None], _Resolved] = {}

    async def prompt(self, messages: list[Message]) -> Prompt:
        prompt = Prompt([])
        for message in messages:
            if isinstance(message.get("content"), list):
                parts = [await self._part(part, prompt) for part in message["content"]]
                message = {**message, "content": parts}
            prompt.sent.append(message)
        return prompt

    async def _part(self, part: Any, prompt: Prompt) -> Any:
        if not isinstance(part, dict) or part.get("type") == "text":
            return part
        if "file_uri" in part:
            key = (part["type"], part["file_uri"], part.get("mime_type"))
            if key not in self._resolved:
                self._resolved[key] = await self._resolve(*key)
            resolved = self._resolved[key]
        else:
            resolved = _Resolved(part, _TOKENS_PER_FILE)  # A caller's own, in OpenAI's form.
        prompt.media_tokens += resolved.tokens
        kind = str(resolved.part.get("type"))
        if kind != "text" and kind not in prompt.media_kinds:
            prompt.media_kinds += (kind,)
        return resolved.part

    async def _resolve(self, kind: str, uri: str, mime_type: str | None) -> _Resolved:
        linked = not uri.startswith(("upload:", "data:"))
        if linked and kind in ("image", "video"):
            return _Resolved(_by_url(kind, uri), _TOKENS_PER_FILE)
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

    def _encode(self, kind: str, data: bytes, content_type: str, source: str | None) -> _Resolved:
        mime = _bare(content_type)
        family = mime.partition("/")[0]
        if not data:
            raise RunError(f"The {kind} part is empty.")
        if kind == "url" and (family == "text" or mime.endswith(_TEXT_ENDINGS)):
            return self._as_text(decode_body(data, content_type), mime, source)
        encoded = base64.b64encode(data).decode()
        if family in ("image", "video") and kind in (family, "url"):
            part = _by_url(family, f"data:{mime};base64,{encoded}")
        elif mime in _AUDIO_FORMATS and kind in ("audio", "url"):
            audio = {"data": encoded, "format": _AUDIO_FORMATS[mime]}
            part = {"type": "input_audio", "input_audio": audio}
        elif mime == "application/pdf" and kind == "url":
            file = {"filename": "document.pdf", "file_data": f"data:{mime};base64,{encoded}"}
            part = {"type": "file", "file": file}
        else:
            taken = {"audio": "WAV or MP3", "url": "HTML, text, PDF, an image, a video, WAV or MP3"}
            raise RunError(
                f"The {kind} part holds {mime[:100] or 'a file of unknown type'}, which cannot be "
                f"given to a model. It must be {taken.get(kind, f'of a type {kind}/*')}; "
                "set the part's mime_type if the type is wrong."
            )
        by_size = 0 if family == "image" else len(data) // _BYTES_PER_TOKEN
        return _Resolved(part, _TOKENS_PER_FILE + by_size)

    def _as_text(self, text: str, mime: str, source: str | None) -> _Resolved:
        text = scrub(readable_text(text) if mime in _HTML else text, self._environment.confidential)
        if not text.strip():
            raise RunError("The url part holds no text. Scripts on a page are not run.")
        if source:
            text = f"Content of {source}:\n\n{text}"
        if (size := len(text.encode())) > limits.REPLY_BYTES:
            megabytes = limits.REPLY_BYTES // limits.MB
            raise RunError(f"The url part holds more text than the limit of {megabytes} MB.")
        return _Resolved({"type": "text", "text": text}, size)


def _bare(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def _by_url(kind: str, url: str) -> dict[str, Any]:
    return {"type": f"{kind}_url", f"{kind}_url": {"url": url}}


def _read_data_url(kind: str, uri: str) -> tuple[bytes, str]:
    head, _, payload = uri.removeprefix("data:").partition(",")
    data = unquote_to_bytes(payload)
    if not head.endswith(";base64"):
        return data, head or "text/plain"
    try:
        return base64.b64decode(b"".join(data.split()), validate=True), head
    except ValueError:
        raise RunError(f"The {kind} part's data: URL is not valid base64.") from None
