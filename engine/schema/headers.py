"""Defines a Spec's request headers. A value is plain text, or the name of a secret."""

from typing import Annotated

from pydantic import AfterValidator, Discriminator, StringConstraints, Tag

from engine.schema.base import Label, Strict, Text


class SecretName(Strict):
    secret: Label


def _one_line(value: str) -> str:
    if any((character < " " and character != "\t") or character == "\x7f" for character in value):
        raise ValueError("A header's value must not hold line breaks or control characters.")
    return value


HeaderName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9!#$%&'*+.^_`|~-]{1,200}$")]
HeaderValue = Annotated[
    Annotated[Text, AfterValidator(_one_line), Tag("<text>")]
    | Annotated[SecretName, Tag("<secret>")],
    Discriminator(lambda value: "<secret>" if isinstance(value, dict | SecretName) else "<text>"),
]
Headers = dict[HeaderName, HeaderValue]
