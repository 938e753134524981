"""Extracts the readable text of an HTML page.

HTML parsers take quadratic time on some broken markup, and a tenant chooses which page is fetched.
"""

import html
import re

# Each branch also ends at the end of the text, so broken markup is scanned once and not again.
_MARKUP = re.compile(
    r"<!--.*?(?:-->|\Z)"
    r"|<(script|style|template|noscript)(?=[\s>]).*?(?:</\1\s*>|\Z)"
    r"""|<[/!?]?([a-z][a-z0-9]*+)(?:="[^"]*+"|='[^']*+'|[^>])*+(?:>|\Z)"""
    r"|\s+",
    re.DOTALL | re.IGNORECASE,
)
_ENDLESS_ENTITY = re.compile(r"&#[0-9]{20,};?")  # `unescape` raises on these.
_BLOCK = re.compile(
    r"h[1-6r]|p|br|div|li|tr|d[dlt]|[ou]l|pre|title|table|section|article|header|footer|nav|main"
    r"|aside|blockquote|figcaption|option"
)


def readable_text(page: str) -> str:
    """Return the text without tags, scripts and styles, with a line for each block."""
    text = _ENDLESS_ENTITY.sub("\ufffd", _MARKUP.sub(_in_place_of, page))
    lines = html.unescape(text).split("\n")
    return "\n".join(filter(None, (" ".join(line.split()) for line in lines)))


def _in_place_of(markup: re.Match[str]) -> str:
    tag = (markup[2] or "").lower()
    if not tag or tag in ("td", "th"):
        return " "
    return "\n" if _BLOCK.fullmatch(tag) else ""
