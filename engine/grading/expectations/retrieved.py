"""Checks `retrieved`, which names the documents that a search must have returned."""

from collections.abc import Iterator
from typing import Any

from engine.grading.causes import causes
from engine.grading.checks.base import Finding
from engine.grading.expectations.base import Expectation, SpecNames, TurnSet, unmet
from engine.schema.tools import SEARCH_KNOWLEDGE
from engine.wording import listing, quote, show


class Retrieved(Expectation):
    """Passes if the named documents are among those returned. An empty list allows none."""

    def __init__(self, key: str, value: Any) -> None:
        titles = value if isinstance(value, list) else [value]
        if not all(type(title) in (str, int, float) for title in titles):
            raise ValueError("Must be a list of documents' titles.")
        super().__init__(key, value)
        self.titles = [str(title) for title in titles]

    def examine(self, scope: TurnSet) -> Finding:
        searches = [call for call in scope.calls(SEARCH_KNOWLEDGE) if call.status == "ok"]
        found = dict.fromkeys(passage.title for call in searches for passage in call.passages)
        missing = [quote(title) for title in self.titles if title not in found]
        actual = show(list(found))
        happened = f"{scope.who} never searched the knowledge"
        if searches:
            happened = f"{scope.who} retrieved {listing(list(map(quote, found))) or 'nothing'}"
        if missing:
            failure = f"{happened}, and did not retrieve {listing(missing, 'or')}."
            return unmet(causes(scope.turns, SEARCH_KNOWLEDGE), failure, actual)
        return Finding(bool(self.titles) or not found, f"{happened}.", actual)

    def problems(self, names: SpecNames) -> Iterator[str]:
        for title in self.titles:
            yield from names.check_document(title)

    def tools(self) -> set[str]:
        return {SEARCH_KNOWLEDGE}
