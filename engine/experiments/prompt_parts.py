"""Splits a prompt into its rules, with no model: sentences, list items, examples and code."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

_FENCE = re.compile(r" *(`{3,}|~{3,})")
_EXAMPLE_TAG = re.compile(r" *<(example[\w-]*)[^>\n]*>", re.IGNORECASE)
_ITEM = re.compile(r"\s*(?:[-*+•‣◦–]\s|\(?\d{1,3}[.)]\s|\(?[a-z][.)]\s|\d{1,3}、|[・①-⑳])")  # noqa: RUF001
_HEADING = re.compile(r"#{1,6}\s.*|</?[\w-]+[^>]*>|[-=*_]{3,}|[^.!?。]{0,80}[:\uff1a](?:\*\*)?")
_BOLD = re.compile(r"\*\*([^*.!?。]+)\*\*")
_INSTRUCTS = re.compile(r"\b(?:never|always|only|must|no|not|don.t|be|avoid|keep|stay)\b", re.I)
# Scripts from this character on, such as Chinese, may put a whole sentence in one short "word".
_FIRST_WIDE, _WIDE_TITLE_LENGTH = "\u2e80", 4
_EXAMPLE = re.compile(
    r"\s*(?:[>|{\[](?!\{)|(?:examples?[^\n:]{0,20}|user|assistant|customer|agent|q|a)\s*:)", re.I
)
# A Latin stop needs a space after it. The stops of other scripts do not.
_STOP = re.compile(r"""[.!?…]+["'”’»)\]*]*\s+|[。！？؟।۔።։]+[”」』）]*\s*""")  # noqa: RUF001
_ABBREVIATION = re.compile(
    r"(?:\b(?:e\.g|i\.e|vs|mrs?|ms|dr|st|approx|incl|z\.\s?b|bzw|ca|nr|cf)|(?<!\w)[^\W\d]\.[^\W\d])\Z",
    re.IGNORECASE,
)
_QUOTED = re.compile(r'"[^"\n]*"|“[^“”\n]*”|`[^`\n]*`|「[^「」\n]*」|«[^«»\n]*»')
_WRAPPED_FROM = 60


class PromptPart(NamedTuple):
    source: str
    """This is the part with the white space after it, so that the parts add up to the prompt."""
    is_rule: bool = True
    """This is false for a heading or a line that only introduces others."""

    @property
    def text(self) -> str:
        return self.source.strip()

    @property
    def gap(self) -> str:
        return _gap_after(self.source)


def split_prompt(prompt: str) -> list[PromptPart]:
    parts: list[PromptPart] = []
    for part in _parts(prompt.splitlines(keepends=True)):
        if part.text or not parts:
            parts.append(part)
        else:
            parts[-1] = parts[-1]._replace(source=parts[-1].source + part.source)
    return parts


def without_rules(parts: Sequence[PromptPart], removed: Collection[int]) -> str:
    """Write the prompt without some rules, which are numbered from 0 among the rules alone."""
    kept: list[str] = []
    number = -1
    for part in parts:
        number += part.is_rule
        if not part.is_rule or number not in removed:
            kept.append(part.source)
        elif kept:  # The end of a line or paragraph outlasts its last sentence.
            gaps = (_gap_after(kept[-1]), part.gap)
            kept[-1] = kept[-1].rstrip() + max(gaps, key=lambda gap: gap.count("\n"))
    return "".join(kept)


def _gap_after(source: str) -> str:
    return source[len(source.rstrip()) :]


def _parts(lines: list[str]) -> Iterator[PromptPart]:
    start = 0
    while start < len(lines):
        line = lines[start]
        end = _end_of_block(lines, start)
        if end is not None:
            yield PromptPart("".join(lines[start:end]))
        elif not line.strip() or (_HEADING.fullmatch(line.strip()) and not _ITEM.match(line)):
            end = start + 1
            yield PromptPart(line, is_rule=False)
        elif bold := _BOLD.fullmatch(line.strip()):
            end = start + 1
            rest = (lines[at].strip() for at in range(end, len(lines)))
            yield PromptPart(line, is_rule=not _is_title(bold[1], next(filter(None, rest), "")))
        else:
            end = start + 1
            while end < len(lines) and _continues(lines[end - 1], lines[end]):
                end += 1
            text = "".join(lines[start:end])
            yield from map(PromptPart, [text] if _ITEM.match(line) else _sentences(text))
        start = end


def _is_title(words: str, following: str) -> bool:
    """Say whether a bold line only names what follows it.

    In doubt it is a rule, since a rule that is taken for a heading is never examined.
    """
    if not following or _BOLD.fullmatch(following) or _INSTRUCTS.search(words):
        return False
    if max(words) >= _FIRST_WIDE and max(words).isalpha():
        return len(words) <= _WIDE_TITLE_LENGTH
    return len(words.split()) <= 2 or words.replace(" and ", " ").replace(" of ", " ").istitle()


def _end_of_block(lines: list[str], start: int) -> int | None:
    """Return where the code or example that begins at this line ends, if one does."""
    rest = range(start + 1, len(lines))
    if fence := _FENCE.match(lines[start]):
        return next((at + 1 for at in rest if lines[at].strip().startswith(fence[1])), len(lines))
    if tag := _EXAMPLE_TAG.match(lines[start]):
        closing = (at + 1 for at in range(start, len(lines)) if f"</{tag[1]}>" in lines[at])
        return next(closing, len(lines))
    if _EXAMPLE.match(lines[start]):
        ends = (at for at in rest if not lines[at].strip() or _FENCE.match(lines[at]))
        return next(ends, len(lines))
    return None


def _continues(line: str, following: str) -> bool:
    """Say whether the next line goes on with a sentence or item that was wrapped."""
    opens = (_ITEM, _FENCE, _EXAMPLE_TAG, _EXAMPLE)
    if not following.strip() or following[0] == "#" or any(p.match(following) for p in opens):
        return False
    if following[0].isspace():
        return True
    if _STOP.search(line[-8:] + " ") and not line.rstrip()[-1].isalnum():
        return False
    return following[0].islower() or (len(line) >= _WRAPPED_FROM and not _ITEM.match(line))


def _sentences(text: str) -> Iterator[str]:
    inside = {at for q in _QUOTED.finditer(text) for at in range(q.start(), q.end() - 1)}
    start = 0
    for stop in _STOP.finditer(text):
        is_quoted = stop.start() + len(stop[0].rstrip()) - 1 in inside
        is_short_form = _ABBREVIATION.search(text, max(0, stop.start() - 8), stop.start())
        if not (is_quoted or is_short_form or text[stop.end() : stop.end() + 1].islower()):
            yield text[start : stop.end()]
            start = stop.end()
    yield text[start:]
