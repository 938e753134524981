"""Finds a number in a reply, however it is written."""

import math
import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from typing import Literal

from pydantic import Field

from engine.comparison.normalization import JOINED_SCRIPTS, LINES, MARKUP, normalize
from engine.comparison.number_words import SCALES, has_minus_word, numbers_in_words
from engine.grading.checks.replies import LocalCheck, TextFinding
from engine.wording import LISTED_ITEMS, clip, figure, listing

# A dash after a letter or digit joins things, as in "10-20" and "A-7"; it is no minus sign.
# Scripts without spaces write a minus sign straight after a word.
_WRITTEN = re.compile(
    rf"(?P<minus>(?:(?<![\w%)°-])|(?<=[{JOINED_SCRIPTS}]))-(?:[A-Z]{{0,2}}[$€£¥₹₩₽₺₪])?)?"
    r"(?P<digits>\d+(?:[.,]\d+|'\d{3}(?!\d)){0,100}|(?<![\w.])\.\d+)"
    r"(?:(?P<exponent>[eE][-+]?\d{1,3}(?!\w))| ?(?P<fraction>[¼-¾⅐-⅞]))?"
    rf"(?P<scale>(?: (?ai:{'|'.join(SCALES)})\b){{1,2}}|(?:[kKmMB]|bn)\b|[万萬亿億])?"
)
_BEFORE_AN_AMOUNT = re.compile(
    r"(?:(?<![A-Za-z])(?:USD|EUR|GBP|CHF|JPY|CNY|RMB|INR|AUD|CAD|HKD|SGD|AED|Rs|Rp|RM|R|kr)|\dx)\Z"
)
_SCALES = SCALES | {"k": 10**3, "bn": 10**9, "万": 10**4, "萬": 10**4, "亿": 10**8, "億": 10**8}
# These letters scale only money, since "5m" is a length and "4K" a screen.
_MONEY_SCALES = {"K": 10**3, "m": 10**6, "M": 10**6, "B": 10**9}
_LONGEST_SCALED = 100  # Digits. Arithmetic on a far longer number would overflow.
# These marks mean something in a number that normalizing would lose, or are LaTeX's spelling.
_RESPELLINGS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(?<=\d)(?:[\u00a0\u2007\u2009\u202f\u066c]|\\[,;: ])(?=\d{3}(?!\d))", "'"),
        (r"\{([,.])\}|(,)\\!|\\([$%])", r"\1\2\3"),
        (r"\u066b", "."),
        (r"\u2014|(?<![\uff10-\uff19])\uff0c", "; "),
    )
]
_SPACED_GROUPS = re.compile(r"(?<![\dA-Za-z.,:/'])(?<!-\d\d-)[1-9]\d{0,2}(?: \d{3}){1,8}(?!\d)")
_SIGN_BEFORE = re.compile(r"[$€£¥₹₩₽₺₪]\Z")
_SIGN_AFTER = re.compile(r"(?:[.,]\d{1,2})?\**\s?(?:[€₽₺₪]|[$£](?!\d)|(?:zł|Kč|kr|EUR|CHF)\b)")
# A unit on both sides makes the dash a range, as in "3月-5月".
_RANGE = re.compile(rf"(?<=\d)([{JOINED_SCRIPTS}]{{1,3}})-(?=[\d.,]{{1,20}}\1)")
_LIST_NUMBER = re.compile(r"^[ \t#]*+(?:Step |(?=\d+[.)](?!\S)))(\d{1,3})[.):](?!\d)", re.M)
_DECIMAL_POINT = re.compile(r"(?:[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}|\d*)(?:\.\d+)?")
_DECIMAL_COMMA = re.compile(r"[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?|\d+,\d{1,2}|0,\d+")


class Number(LocalCheck):
    type: Literal["number"]
    value: float
    tolerance: float = Field(0, ge=0)
    """How far from `value` the number may be, either way."""

    @property
    def claim(self) -> str:
        if self.tolerance:
            return f"has a number within {figure(self.tolerance)} of {figure(self.value)}"
        return f"has the number {figure(self.value)}"

    @property
    def effort(self) -> int:
        return 400

    def read(self, text: str) -> TextFinding:
        # In floating point, 1.1 is not within 0.1 of 1.
        value, tolerance = Decimal(repr(self.value)), Decimal(repr(self.tolerance))
        low, high = value - tolerance, value + tolerance
        others: dict[str, None] = {}
        for number in _numbers(text):
            if low <= number <= high:
                return TextFinding(True, self.claim)
            if len(others) < LISTED_ITEMS:
                others[clip(str(number), 30)] = None
        if not others:
            return TextFinding(False, f"has no number, so not {figure(self.value)}")
        margin = f" give or take {figure(self.tolerance)}" if self.tolerance else ""
        return TextFinding(
            False, f"has {listing(list(others))}, but not {figure(self.value)}{margin}"
        )


def _numbers(text: str) -> Iterator[Decimal]:
    """Yield the numbers. Where a plain space may or may not join digits, yield both readings."""
    sure = _SPACED_GROUPS.sub(lambda each: _joined(each) if _is_one_number(each) else each[0], text)
    yield from _numbers_as_written(sure)
    if (joined := _SPACED_GROUPS.sub(_joined, sure)) != sure:
        yield from _numbers_as_written(joined)


def _joined(groups: re.Match[str]) -> str:
    return groups[0].replace(" ", "'")


def _is_one_number(groups: re.Match[str]) -> bool:
    """Tell "1 000" and "7 250 €" from "2 500 ml bottles", which may be two numbers."""
    text, (start, end) = groups.string, groups.span()
    return bool(
        " 0" in groups[0]
        or _SIGN_BEFORE.search(text, max(start - 1, 0), start)
        or _SIGN_AFTER.match(text, end)
    )


def _numbers_as_written(text: str) -> Iterator[Decimal]:
    if not text.isascii() or "\\" in text or "{" in text:
        for pattern, replacement in _RESPELLINGS:
            text = pattern.sub(replacement, text)
    text = _without_list_numbers(normalize(text, (MARKUP, *LINES)))
    text = text if text.isascii() else _RANGE.sub(r"\1 ", text)
    for match in _WRITTEN.finditer(text):
        if _is_part_of_a_name(text, match.start()):
            continue
        is_negative = bool(match["minus"]) or has_minus_word(text, match.start())
        for digits in _plain(_in_ascii(match["digits"].replace("'", ""))):
            number = Decimal(f"{digits}{match['exponent'] or ''}")
            if len(digits) < _LONGEST_SCALED:
                if match["fraction"]:
                    number += Decimal(repr(unicodedata.numeric(match["fraction"])))
                number *= _scale_of(match)
            yield number.copy_negate() if is_negative else number
            is_negative = False
    yield from numbers_in_words(text)


def _scale_of(match: re.Match[str]) -> int:
    scale = match["scale"] or ""
    if scale not in _MONEY_SCALES:
        return math.prod(_SCALES[word] for word in scale.lower().split())
    start = match.start("digits")
    before = match.string[start - 1 : start]
    return _MONEY_SCALES[scale] if before and unicodedata.category(before) == "Sc" else 1


def _is_part_of_a_name(text: str, start: int) -> bool:
    """Say whether digits belong to a name or a power, as in "CaCO3", "list2" and "x^2"."""
    before = text[max(start - 5, 0) : start]
    if not before or not (before[-1] == "^" or (before[-1].isascii() and before[-1].isalpha())):
        return before.endswith("^{")
    return not _BEFORE_AN_AMOUNT.search(before)


def _in_ascii(digits: str) -> str:
    if digits.isascii():
        return digits
    return "".join(str(unicodedata.decimal(each, each)) for each in digits)


def _without_list_numbers(text: str) -> str:
    """Remove the numbers of a list's items. Only a list that has items 1 and 2 counts."""
    if not {"1", "2"} <= set(_LIST_NUMBER.findall(text)):
        return text
    following = {1}

    def blank(item: re.Match[str]) -> str:
        if int(item[1]) not in following:
            return item[0]
        following.add(int(item[1]) + 1)
        return ""

    return _LIST_NUMBER.sub(blank, text)


def _plain(digits: str) -> list[str]:
    """Rewrite digits in Python's notation, choosing English marks if both styles fit.

    Only one interpretation is returned, so "40,50" is never also 40.
    """
    if _DECIMAL_POINT.fullmatch(digits):
        return [digits.replace(",", "")]
    if _DECIMAL_COMMA.fullmatch(digits):
        return [digits.replace(".", "").replace(",", ".")]
    items = digits.split(",")  # A list, as in "1,2.5,3", or a date, as in "1.12.2026".
    return [each for item in items for each in (item.split(".") if item.count(".") > 1 else [item])]
