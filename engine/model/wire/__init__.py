"""OpenAI's Chat Completions and Embeddings protocols: what to send, and readers for the answers.

Servers bend the protocols in many ways, so every field that comes back is checked for its type.
"""

from engine.model.wire.chat import REPORT_FIELD, ChatReader
from engine.model.wire.embeddings import EmbeddingsReader
from engine.model.wire.requests import (
    CHAT,
    EMBEDDINGS,
    chat_request,
    embeddings_request,
    object_format,
    output_limit,
    url_of,
)

__all__ = [
    "CHAT",
    "EMBEDDINGS",
    "REPORT_FIELD",
    "ChatReader",
    "EmbeddingsReader",
    "chat_request",
    "embeddings_request",
    "object_format",
    "output_limit",
    "url_of",
]
