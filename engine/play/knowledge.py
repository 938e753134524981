"""`search_knowledge` ranks the passages of a Spec's documents with BM25."""

import asyncio
import logging
import threading
from typing import Any

from engine.errors import RunError
from engine.play.caching import per_spec
from engine.play.words import passages_of, terms_of
from engine.schema.spec import Spec
from engine.steps import Passage

_RESULTS = 4
_QUERY_CHARACTERS = 2000
_TITLES_LISTED = 30
# A passage that shares only a common word with the query is not worth the model's attention.
_SHARE_OF_BEST = 0.3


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
        self._documents = spec.knowledge
        self._passages: list[tuple[str, str]] = []
        self._ranker: Any = None
        self._building = threading.Lock()

    def search(self, query: str) -> list[Passage]:
        from bm25s.stopwords import STOPWORDS_EN_PLUS

        with self._building:
            if not self._passages:
                self._build()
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
        passages = [(d.title, text) for d in self._documents for text in passages_of(d.text)]
        numbers: dict[str, int] = {}
        corpus = [
            [numbers.setdefault(term, len(numbers)) for term in terms_of(f"{title}\n{text}")]
            for title, text in passages
        ]
        if numbers:
            self._ranker = bm25s.BM25()
            self._ranker.index((corpus, numbers), show_progress=False)
        self._passages = passages


_index_of = per_spec(_Index, keep=16)
