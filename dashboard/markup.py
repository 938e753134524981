"""Turns users' and models' text into safe HTML, as Markdown or as a diff."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import cache
from typing import TYPE_CHECKING

import nh3
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString, mark_safe

from engine import limits
from engine.logs.diffs import Piece, marked

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_TAGS = {"p", "br", "hr", "em", "strong", "s", "code", "pre", "blockquote", "a", "ul", "ol", "li"}
_TAGS |= {"table", "thead", "tbody", "tr", "th", "td", *(f"h{level}" for level in range(1, 7))}
_CONTEXT_LINES = 3
_REWORDED_LINES = 20
_SHORT_LINE = 40


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # An image would be fetched on sight, and its address can carry data out. It becomes a link.
    return MarkdownIt("js-default", {"breaks": True, "maxNesting": 20}).disable("image")


def markdown(text: str) -> SafeString:
    if len(text) > limits.MARKDOWN_CHARACTERS:
        return format_html('<p class="text">{}</p>', text)
    return mark_safe(
        nh3.clean(
            _parser().render(text),
            tags=_TAGS,
            attributes={"a": {"href"}, "ol": {"start"}},
            url_schemes={"http", "https", "mailto"},
            url_relative="deny",
            link_rel="noopener noreferrer nofollow",
        )
    )


def diff_lines(old: str, new: str) -> Iterator[tuple[str, str]]:
    """Yield each line with its kind: `added`, `removed`, `same` for context, or `gap`."""
    before, after = old.splitlines(), new.splitlines()
    groups = SequenceMatcher(None, before, after).get_grouped_opcodes(_CONTEXT_LINES)
    for place, group in enumerate(groups):
        if place:
            yield "gap", ""
        for change, start, end, new_start, new_end in group:
            if change == "equal":
                yield from (("same", line) for line in before[start:end])
            else:
                removed, added = before[start:end], after[new_start:new_end]
                if len(removed) == len(added) <= _REWORDED_LINES:
                    removed, added = map(list, zip(*map(_reworded, removed, added), strict=True))
                yield from (("removed", line) for line in removed)
                yield from (("added", line) for line in added)


def _reworded(old: str, new: str) -> tuple[str, str]:
    """Mark the words that changed in a long line, where they would be hard to find."""
    left, right = marked(old, new)
    if min(len(old), len(new)) < _SHORT_LINE or not left or not right:
        return old, new
    return _with_marks(left), _with_marks(right)


def _with_marks(pieces: list[Piece]) -> SafeString:
    parts = (format_html("<mark>{}</mark>", p.text) if p.changed else p.text for p in pieces)
    return format_html_join("", "{}", ((part,) for part in parts))
