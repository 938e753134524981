"""Reads OpenAI-style messages into a form that is easy to hand to any framework."""

import base64
import mimetypes
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit


@dataclass(frozen=True)
class Media:
    url: str
    """This is a link, or a `data:` URL."""
    mime_type: str

    @property
    def data(self) -> bytes | None:
        """Decode a `data:` URL. A link has no data."""
        is_inline = self.url.startswith("data:")
        return base64.b64decode(self.url.partition(",")[2]) if is_inline else None


@dataclass(frozen=True)
class ChatMessage:
    role: str
    """The role is `system`, `user` or `assistant`."""
    content: str | list[dict[str, Any]]

    @property
    def parts(self) -> list[str | Media]:
        if isinstance(self.content, str):
            return [self.content]
        return [_part(part) for part in self.content]

    @property
    def text(self) -> str:
        return "\n\n".join(part for part in self.parts if isinstance(part, str))

    @property
    def message(self) -> dict[str, Any]:
        return {"role": self.role, "content": self.content}


def _part(part: dict[str, Any]) -> str | Media:
    kind = part["type"]
    value = part[kind]
    if kind == "text":
        return str(value)
    if kind == "input_audio":
        mime_type = "audio/mpeg" if value["format"] == "mp3" else f"audio/{value['format']}"
        return Media(f"data:{mime_type};base64,{value['data']}", mime_type)
    url = value["file_data" if kind == "file" else "url"]
    if url.startswith("data:"):
        return Media(url, url[len("data:") : url.index(";")])
    usual = "video/mp4" if kind == "video_url" else "image/jpeg"
    return Media(url, mimetypes.guess_type(urlsplit(url).path)[0] or usual)
