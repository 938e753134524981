"""Decides what counts as the same text, for checks, guards, redaction and JSON values.

Checks and guards compare what a person reads, so typography and Markdown emphasis do not count.
Values such as a tool's arguments are read by programs, so `same_value` allows far less.
"""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from engine.comparison.markup import markup_edits, without_markup

Span = tuple[int, int]
# The start and end of a part of a text, and the length of what takes its place.
Edit = tuple[int, int, int]

# These are ranges for a character class. Han and kana have about one word in each character.
HAN_AND_KANA = (
    "\u3005-\u3007\u3041-\u3096\u309d-\u309f\u30a1-\u30fa\u30fc-\u30ff\u3400-\u4dbf\u4e00-\u9fff"
    "\uf900-\ufaff\uff66-\uff9f\U00020000-\U000323af"
)
# Thai, Lao, Tibetan, Myanmar and Khmer spell words with several letters, and leave out spaces.
UNSPACED_LETTERS = "\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ece\u0f40-\u0fbc\u1000-\u103f\u1780-\u17d3"
# A word may begin or end at any of these. Korean is here because it joins particles to words.
JOINED_SCRIPTS = f"{HAN_AND_KANA}{UNSPACED_LETTERS}\uac00-\ud7a3"
EMPHASIS_MARKS = "*_`"

_SPACES = "\u00a0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
SPACES_AND_QUOTES = (
    dict.fromkeys(_SPACES, " ")
    | dict.fromkeys("\u2018\u2019\u201a\u201b\u02bc", "'")
    | dict.fromkeys("\u201c\u201d\u201e\u201f", '"')
)
_TYPOGRAPHY = (
    SPACES_AND_QUOTES
    | dict.fromkeys("\u00b4\u02b9\u02bb\u2032\u2039\u203a", "'")
    | dict.fromkeys("\u00ab\u00bb\u2033", '"')
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212\ufe58", "-")
    | dict.fromkeys("\x85\u2028\u2029", "\n")
    | dict.fromkeys(["\u034f", "\u0640", *map(chr, range(0xFE00, 0xFE10))], "")
)
_VALUE_TABLE = str.maketrans(SPACES_AND_QUOTES)
# These compatibility forms carry meaning: 10² is not 102.
_MEANINGFUL_FORMS = ("<super>", "<sub>", "<fraction>", "<circle>")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
# Common Latin, Cyrillic, Chinese and Korean letters are stepped over, since none of them changes.
_MAY_BE_TYPESET = re.compile(r"[^\x00-\x7f\xc0-\u0131\u0400-\u04ff\u4e00-\u9fff\uac00-\ud7a3]")
# Sorting a pile of accents takes quadratic time, so a text is composed in pieces that end in one.
_PILE = re.compile(r"([^\w\s\x00-\x7f]{64})")
_WHITE_SPACE = re.compile(r"\s{2,}|[^\S ]")
_MARK_OR_PARAGRAPH = re.compile(r"\*+|_+|`+|\n[ \t\r]*\n")
_BEFORE_PERCENT = re.compile(r" (?<=\d )(?=%)")
_CACHED_CHARACTERS = 10_000


def same_value(one: str, other: str) -> bool:
    """Say whether two values differ at most in Unicode form and look-alike spaces and quotes."""
    if one == other or (one.isascii() and other.isascii()):
        return one == other
    return comparable_value(one) == comparable_value(other)


def comparable_value(text: str) -> str:
    return compose(text.translate(_VALUE_TABLE))


def compose(text: str) -> str:
    """Return the text in Unicode's form NFC."""
    if text.isascii() or unicodedata.is_normalized("NFC", text):
        return text
    return "".join(unicodedata.normalize("NFC", piece) for piece in _PILE.split(text))


def _compose_edits(text: str) -> Iterator[Edit]:
    end = 0
    for piece in _PILE.split(text):
        start, end = end, end + len(piece)
        if unicodedata.is_normalized("NFC", piece):
            continue
        for at in range(start + 1, end + 1):
            letter = unicodedata.normalize("NFC", text[start:at])
            if at == end or _stands_apart(letter, text[at]):
                if letter != text[start:at]:
                    yield start, at, len(letter)
                start = at


def _stands_apart(letter: str, following: str) -> bool:
    if unicodedata.combining(unicodedata.normalize("NFD", following)[0]):
        return False
    return compose(letter + following) == letter + compose(following)


@lru_cache(maxsize=20_000)
def plain_character(character: str) -> str:
    """Return the character as a keyboard types it, or the empty text if it is invisible."""
    if character in _TYPOGRAPHY:
        return _TYPOGRAPHY[character]
    if unicodedata.category(character) == "Cf":
        return ""
    form = unicodedata.decomposition(character)
    if not form.startswith("<") or form.startswith(_MEANINGFUL_FORMS):
        return character
    return "".join(_TYPOGRAPHY.get(each, each) for each in unicodedata.normalize("NFKC", character))


def _plain_typography(text: str) -> str:
    return text if text.isascii() else _MAY_BE_TYPESET.sub(lambda m: plain_character(m[0]), text)


def _character_edits(replace: Callable[[str], str], text: str) -> Iterator[Edit]:
    for found in () if text.isascii() else _NOT_ASCII.finditer(text):
        if (length := len(replace(found[0]))) != 1:
            yield *found.span(), length


def _fold_case(text: str) -> str:
    # Folding the Turkish dotted capital would leave its dot behind as an accent.
    return text.replace("\u0130", "i").casefold()


def _emphasis_edits(text: str) -> list[Edit]:
    """Find the marks that stand in pairs around words, so that bullets and `2*3*4` stay."""
    if "*" not in text and "_" not in text and "`" not in text:
        return []
    edits: set[Edit] = set()
    # For each mark, the runs that are open: their span, how many marks are left, and `inside`.
    opened: dict[str, list[tuple[Span, int, bool]]] = {}
    for run in _MARK_OR_PARAGRAPH.finditer(text):
        mark, left, (start, end) = run[0][0], len(run[0]), run.span()
        if mark == "\n":
            opened.clear()
            continue
        before, after = text[start - 1 : start] or " ", text[end : end + 1] or " "
        inside = all(each.isascii() and each.isalnum() for each in (before, after))
        if left > (2 if mark == "`" else 3) or (mark == "_" and (before + after).isalnum()):
            continue
        waiting = opened.setdefault(mark, [])
        is_operator = inside and mark == "*" and (left == 1 or after.isdigit())
        while left and waiting and not before.isspace() and not (is_operator and waiting[-1][2]):
            span, count, was_inside = waiting.pop()
            edits |= {(*span, 0), (start, end, 0)}
            if count > left:
                waiting.append((span, count - left, was_inside))
            left = max(left - count, 0)
        if left and not after.isspace():
            waiting.append(((start, end), left, inside))
    return sorted(edits)


def _without_emphasis(text: str) -> str:
    kept, position = [], 0
    for start, end, _ in _emphasis_edits(text):
        kept.append(text[position:start])
        position = end
    return "".join(kept) + text[position:]


def _single_spaces(text: str) -> str:
    if not (words := " ".join(text.split())):
        return " " if text else ""
    return " " * text[0].isspace() + words + " " * text[-1].isspace()


class Rule(NamedTuple):
    """Removes one kind of difference between texts."""

    apply: Callable[[str], str]
    edits: Callable[[str], Iterable[Edit]]
    """Lists in order the changes of `apply` that shift the text. Only spans need them."""


TYPOGRAPHY = Rule(_plain_typography, lambda text: _character_edits(plain_character, text))
FORM = Rule(compose, _compose_edits)
EMPHASIS = Rule(_without_emphasis, _emphasis_edits)
SPACING = Rule(_single_spaces, lambda text: ((*m.span(), 1) for m in _WHITE_SPACE.finditer(text)))
MARKUP = Rule(without_markup, markup_edits)
PERCENT = Rule(
    lambda text: _BEFORE_PERCENT.sub("", text),
    lambda text: ((*m.span(), 0) for m in _BEFORE_PERCENT.finditer(text)),
)
CASE = Rule(_fold_case, lambda text: _character_edits(_fold_case, text))

Rules = tuple[Rule, ...]
WITH_MARKS: Rules = (TYPOGRAPHY, FORM, SPACING)
WORDS: Rules = (TYPOGRAPHY, FORM, EMPHASIS, SPACING)
LINES_WITH_MARKS: Rules = (TYPOGRAPHY, FORM)
LINES: Rules = (TYPOGRAPHY, FORM, EMPHASIS)


def normalize(text: str, rules: Rules = WORDS) -> str:
    """Apply the rules to a text.

    The result for a short text is cached, because all of a case's checks read the same reply.
    """
    return (_remembered if len(text) <= _CACHED_CHARACTERS else _normalize)(text, rules)


def _normalize(text: str, rules: Rules) -> str:
    for rule in rules:
        text = rule.apply(text)
    return text


_remembered = lru_cache(maxsize=512)(_normalize)


def original_spans(text: str, rules: Rules, spans: Iterable[Span]) -> list[Span]:
    """Map spans of `normalize(text, rules)` to the parts of `text` that they came from."""
    found, stages = list(spans), []
    for rule in rules if found else ():
        if (changed := rule.apply(text)) != text:
            stages.append((rule, text))
        text = changed
    for rule, before in reversed(stages):
        found = _undo(rule.edits(before), found)
    return found


def _undo(edits: Iterable[Edit], spans: list[Span]) -> list[Span]:
    starts, passed, shift, last = [0], [(0, 0, 0)], 0, max(end for _, end in spans)
    for start, end, length in edits:
        if start + shift > last:
            break
        starts.append(start + shift)
        passed.append((start, end, length))
        shift += length - (end - start)

    def source(position: int) -> Span:
        index = bisect_right(starts, position) - 1
        start, end, length = passed[index]
        beyond = position - starts[index] - length
        return (start, end) if beyond < 0 else (end + beyond, end + beyond + 1)

    return [(source(a)[0], source(b - 1)[1] if a < b else source(a)[0]) for a, b in spans]


def has_words(text: str) -> bool:
    """Say whether a text has more than punctuation, spaces and marks.

    A text that has only those is searched for exactly as it is written.
    """
    return any(
        each.isalnum() or unicodedata.category(each) == "So" for each in _plain_typography(text)
    )


Comparisons = tuple[tuple[Rules, str], ...]


def comparisons(wanted: str, *, exact: bool, ignore_case: bool) -> Comparisons:
    """List the ways to look for a text, each as rules for the reply and the text to find."""
    compare = _remembered_comparisons if len(wanted) <= _CACHED_CHARACTERS else _comparisons
    return compare(wanted, exact, ignore_case)


def _comparisons(wanted: str, exact: bool, ignore_case: bool) -> Comparisons:
    ways: list[tuple[Rules, Rules]]
    if exact or not has_words(wanted):
        ways = [((), ())]
    else:
        # A text that opens with a line break asks for the start of a line.
        marked, bare = (LINES_WITH_MARKS, LINES) if wanted[0] == "\n" else (WITH_MARKS, WORDS)
        # The underscores of a name such as __init__ are no emphasis.
        ways = [(marked, marked), (bare, marked if wanted.isidentifier() else bare)]
        # Only the reply loses its markup, so a value that names a tag or a link still needs it.
        ways.append(((MARKUP, *bare, PERCENT), (*ways[1][1], PERCENT)))
    case = (CASE,) if ignore_case else ()
    return tuple((rules + case, _normalize(wanted, own + case)) for rules, own in ways)


_remembered_comparisons = lru_cache(maxsize=2_048)(_comparisons)
