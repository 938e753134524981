"""Finds the links, tags, entities and escapes that hide from a search what a person reads."""

import html
import re
from collections.abc import Iterator

import orjson

_MARKUP = re.compile(
    r"(?=[\\\[\]<&>~])(?:"
    r"(?P<code>\\u(?i:d[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(?!d[89a-f])[0-9a-f]{4})|\\[nrt])"
    r"|\\(?P<escaped>[!-/:-@\[-`{-~\n])"
    r"|(?P<entity>&(?:[a-zA-Z][a-zA-Z0-9]{1,30}|#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6});)"
    r"|(?P<block></?(?i:br|p|div|li|[uo]l|t[dhr]|h[1-6])(?:\s[^<>]*+|/)?>)"
    r"|</?(?i:[abisu]|em|strong|span|code|mark|small|big|del|ins|strike|kbd|font)(?:\s[^<>]*+)?>"
    r"|(?<!~)~~(?!~)"
    r"|\[(?=[^\[\]]*+\]\()|\]\((?:[^()\n]|\([^()\n]*+\))*+\)"
    r"|^>[> ]*+)",
    re.MULTILINE,
)


def without_markup(text: str) -> str:
    return _MARKUP.sub(_shown, text)


def markup_edits(text: str) -> Iterator[tuple[int, int, int]]:
    """Yields where each piece of markup starts and ends, and the length of what it shows."""
    return ((*found.span(), len(_shown(found))) for found in _MARKUP.finditer(text))


def _shown(found: re.Match[str]) -> str:
    if found["code"]:
        return str(orjson.loads(f'"{found[0]}"'))
    if found["entity"]:
        return html.unescape(found[0])
    return "\n" if found["block"] else found["escaped"] or ""
