"""Defines the parts of a user's message: text and media."""

import re
from typing import Annotated, Any, Literal

from pydantic import Discriminator, Field, Tag, TypeAdapter, field_validator

from engine.schema.base import HttpUrl, Label, Strict, Text

UPLOAD_URI = re.compile(r"upload:([0-9a-f]{64})")
_URL = TypeAdapter(HttpUrl)


class TextPart(Strict):
    type: Literal["text"]
    text: Text


class FilePart(Strict):
    type: Literal["image", "video", "audio", "url"]
    file_uri: str
    """An upload's `file_uri`, an http(s) link, or a `data:` URL."""
    mime_type: Label | None = None

    @field_validator("file_uri")
    @classmethod
    def _is_an_upload_or_a_link(cls, value: str) -> str:
        if not UPLOAD_URI.fullmatch(value) and not value.startswith("data:"):
            try:
                _URL.validate_python(value)
            except ValueError:
                raise ValueError(
                    "Must be an upload's file_uri, an http(s) link without a password, "
                    "or a data: URL."
                ) from None
        return value


Part = Annotated[TextPart | FilePart, Field(discriminator="type")]


def _kind(value: Any) -> str:
    return "<parts>" if isinstance(value, list) else "<text>"


Content = Annotated[
    Annotated[Text, Tag("<text>")] | Annotated[list[Part], Field(min_length=1), Tag("<parts>")],
    Discriminator(_kind),
]


def parts_of(content: Content) -> list[Part]:
    return [TextPart(type="text", text=content)] if isinstance(content, str) else content


def text_of(content: Content) -> str:
    """Return the words of a message, without its media."""
    if isinstance(content, str):
        return content
    return "\n".join(part.text for part in content if isinstance(part, TextPart))
