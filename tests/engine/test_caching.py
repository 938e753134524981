import asyncio

import pytest

from engine.caching import SizedCache
from engine.play.tools import knowledge
from engine.schema.spec import Spec

pytestmark = pytest.mark.standalone


def test_the_least_recently_used_values_go_once_the_room_is_full():
    cache, built = SizedCache(10, len), []
    for key in ["aaaa", "bbbb", "aaaa", "cccc", "aaaa", "bbbb", "x" * 50, "x" * 50]:
        assert cache.get(key, lambda key=key: built.append(key) or key) == key
    assert built == ["aaaa", "bbbb", "cccc", "bbbb", "x" * 50]


def test_documents_are_indexed_once_however_many_assistants_and_prompts_use_them(monkeypatch):
    indexed, passages_of = [], knowledge.passages_of
    monkeypatch.setattr(knowledge, "passages_of", lambda t: indexed.append(t) or passages_of(t))
    texts = [f"Shop {number} refunds within a month." for number in range(24)]
    for prompt in ("Help.", "Help kindly."):
        for text in texts:
            documents = [{"title": "Refunds", "text": text}]
            spec = Spec.parse(
                {"provider": "main", "model": "m", "prompt": prompt, "knowledge": documents}
            )
            assert asyncio.run(knowledge.search(spec, "refunds"))[0].text == text
    assert indexed == texts
