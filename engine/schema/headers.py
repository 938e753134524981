"""Request headers in a Spec: plain text, or the name of one of the workspace's secrets."""

from typing import Annotated

from pydantic import Discriminator, StringConstraints, Tag

from engine.schema.base import Label, Strict, Text


class SecretName(Strict):
    secret: Label


HeaderName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9!#$%&'*+.^_`|~-]{1,200}$")]
HeaderValue = Annotated[
    Annotated[Text, Tag("<text>")] | Annotated[SecretName, Tag("<secret>")],
    Discriminator(lambda value: "<secret>" if isinstance(value, dict | SecretName) else "<text>"),
]
Headers = dict[HeaderName, HeaderValue]
