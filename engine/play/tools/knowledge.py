"""`search_knowledge` ranks the passages of a Spec's documents with BM25."""

import asyncio
import logging
import sys
from typing import Any

from engine import limits
from engine.caching import SizedCache
from engine.errors import RunError
from engine.hashing import content_hash
from engine.logs.steps import Passage
from engine.play.caching import per_spec
from engine.play.tools.passages import passages_of, terms_of
from engine.schema.spec import Spec

_RESULTS = 4
_QUERY_CHARACTERS = 2000
_TITLES_LISTED = 30
# A passage that shares only a common word with the query is not worth the model's attention.
_SHARE_OF_BEST = 0.3
# One process caches this much of indexes. A term takes a string, a number and a dictionary's slot.
_CACHED_BYTES = 256 * limits.MB
_BYTES_PER_TERM = 150


def describe(spec: Spec) -> tuple[str, dict[str, Any]]:
    titles = "; ".join(document.title for document in spec.knowledge[:_TITLES_LISTED])
    more = " and more" if len(spec.knowledge) > _TITLES_LISTED else ""
    query = {"type": "string", "description": "Keywords, in the language of the documents."}
    return (
        f"Search the documents for passages that answer a question. They are: {titles}{more}.",
        {"type": "object", "properties": {"query": query}, "required": ["query"]},
    )


async def search(spec: Spec, query: str) -> list[Passage]:
    return await asyncio.to_thread(lambda: _index_of(spec).search(query[:_QUERY_CHARACTERS]))


class _Index:
    def __init__(self, spec: Spec) -> None:
        for document in spec.knowledge:
            if document.file_uri:
                raise RunError(f'The file of the document "{document.title}" was not read.')
        self._passages = [(d.title, text) for d in spec.knowledge for text in passages_of(d.text)]
        self._ranker: Any = None
        self.bytes = sys.getsizeof(self._passages)
        self.bytes += sum(sys.getsizeof(each) + sys.getsizeof(each[1]) for each in self._passages)
        self._build()

    def search(self, query: str) -> list[Passage]:
        from bm25s.stopwords import STOPWORDS_EN_PLUS

        terms = terms_of(query, skip=frozenset(STOPWORDS_EN_PLUS)) or terms_of(query)
        if not terms or self._ranker is None:
            return []
        scores = self._ranker.get_scores(list(dict.fromkeys(terms)))
        best = (-scores).argsort(kind="stable")[:_RESULTS]
        found = [(*self._passages[at], float(scores[at])) for at in best]
        return [
            Passage(title=title, text=text, score=round(score, 3))
            for title, text, score in found
            if score > found[0][2] * _SHARE_OF_BEST
        ]

    def _build(self) -> None:
        import bm25s

        logging.getLogger("bm25s").setLevel(logging.WARNING)  # It sets itself to DEBUG.
        numbers: dict[str, int] = {}
        corpus = [
            [numbers.setdefault(term, len(numbers)) for term in terms_of(f"{title}\n{text}")]
            for title, text in self._passages
        ]
        if numbers:
            self._ranker = bm25s.BM25()
            self._ranker.index((corpus, numbers), show_progress=False)
            arrays = (self._ranker.scores[name] for name in ("data", "indices", "indptr"))
            self.bytes += sum(array.nbytes for array in arrays) + len(numbers) * _BYTES_PER_TERM


def _index_of(spec: Spec) -> _Index:
    """Specs with the same documents share one index, whatever else differs between them."""
    return _indexes.get(_documents_hash(spec), lambda: _Index(spec))


_indexes: SizedCache[_Index] = SizedCache(_CACHED_BYTES, lambda index: index.bytes)
_documents_hash = per_spec(
    lambda spec: content_hash([document.dump() for document in spec.knowledge]), keep=10_000
)
