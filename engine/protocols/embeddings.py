"""Asks for embeddings in OpenAI's form, and reads them."""

from collections.abc import Sequence

from engine import limits
from engine.protocols.base import Body, Reader, Route
from engine.protocols.bodies import read_object, token_count
from engine.protocols.failures import ProviderError
from engine.protocols.reply_buffer import ReplyBuffer, TokenCounts, too_large
from engine.schema.spec import ModelChoice


class EmbeddingsReader(Reader):
    """Reads one vector for each text, in the order of the texts."""

    def __init__(self, count: int, confidential: Sequence[str]) -> None:
        super().__init__(ReplyBuffer(), confidential)
        self.vectors: list[list[float]] = []
        self._count = count
        self._buffer = bytearray()

    def feed(self, data: bytes) -> bool:
        self._buffer += data
        if len(self._buffer) > limits.REPLY_BYTES:
            raise too_large()
        return False

    def end(self) -> None:
        body = read_object(bytes(self._buffer), self.confidential)
        if given := token_count(body.get("usage"), "prompt_tokens"):
            rest = (token_count(body["usage"], "total_tokens") or 0) - given
            self.reply.tokens = TokenCounts(given, max(0, rest))
        try:
            items = sorted(body["data"], key=lambda item: item.get("index") or 0)
            self.vectors = [[number + 0.0 for number in item["embedding"]] for item in items]
        except (AttributeError, KeyError, TypeError):
            self.vectors = []
        sizes = set(map(len, self.vectors))
        if len(self.vectors) != self._count or len(sizes) != 1 or 0 in sizes:
            raise ProviderError("Its answer does not hold one embedding for each text.")


class EmbeddingsRoute(Route[EmbeddingsReader]):
    path = "/embeddings"

    def body(self, choice: ModelChoice, texts: list[str]) -> Body:
        return {**choice.parameters, "model": choice.model, "input": texts}


EMBEDDINGS = EmbeddingsRoute()
