"""Reads embeddings."""

from collections.abc import Sequence

from engine import limits
from engine.model.answer import Answer, too_large
from engine.model.failures import ProviderError
from engine.model.wire.bodies import read_object, read_tokens


class EmbeddingsReader:
    """Reads one vector for each text, in the order of the texts."""

    def __init__(self, count: int, confidential: Sequence[str]) -> None:
        self.answer = Answer()
        self.vectors: list[list[float]] = []
        self._count = count
        self._confidential = confidential
        self._buffer = bytearray()

    def feed(self, data: bytes) -> bool:
        self._buffer += data
        if len(self._buffer) > limits.REPLY_BYTES:
            raise too_large()
        return False

    def end(self) -> None:
        body = read_object(bytes(self._buffer), self._confidential)
        if isinstance(usage := body.get("usage"), dict):
            self.answer.tokens = read_tokens(usage | {"completion_tokens": 0})
        try:
            items = sorted(body["data"], key=lambda item: item.get("index") or 0)
            self.vectors = [[number + 0.0 for number in item["embedding"]] for item in items]
        except (AttributeError, KeyError, TypeError):
            self.vectors = []
        sizes = set(map(len, self.vectors))
        if len(self.vectors) != self._count or len(sizes) != 1 or 0 in sizes:
            raise ProviderError("Its answer does not hold one embedding for each text.")
