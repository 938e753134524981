"""Lists the protocols, and says which one a new provider gets."""

from urllib.parse import urlsplit

from engine.environment import ProtocolName
from engine.protocols.base import ModelProtocol
from engine.protocols.chat.protocol import ChatProtocol
from engine.protocols.messages.protocol import MessagesProtocol
from engine.protocols.responses.protocol import ResponsesProtocol

PROTOCOLS: dict[ProtocolName, ModelProtocol] = {
    "chat": ChatProtocol(),
    "responses": ResponsesProtocol(),
    "messages": MessagesProtocol(),
}


def default_protocol(base_url: str) -> ProtocolName:
    """Return the vendor's own protocol at OpenAI's or Anthropic's host, and `chat` elsewhere."""
    host = (urlsplit(base_url).hostname or "").rstrip(".")
    if f".{host}".endswith(".api.openai.com"):  # Regional hosts begin with `eu.` and the like.
        return "responses"
    return "messages" if host == "api.anthropic.com" else "chat"
