"""Finds a number in a reply, however it is written."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Literal

from pydantic import Field

from engine.checks.replies import LocalCheck, Reading
from engine.wording import LISTED_ITEMS, clip, figure, listing

# A dash after a letter or digit joins things, as in "10-20" and "A-7"; it is no minus sign.
_WRITTEN = re.compile(
    r"(?P<minus>(?<![\w%)-])[-\u2013\u2212][$€£¥₹]?)?"
    r"(?P<digits>\d+(?:[.,]\d+|['\u2019\u00a0\u2009\u202f]\d{3}(?!\d)){0,100}|(?<![\w.])\.\d+)"
    r"(?P<exponent>[eE][-+]?\d{1,3}(?!\w))?"
)
_GROUP_MARKS = str.maketrans("", "", "'\u2019\u00a0\u2009\u202f")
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
        return 200

    def read(self, text: str) -> Reading:
        # In floating point, 1.1 is not within 0.1 of 1.
        value, tolerance = Decimal(repr(self.value)), Decimal(repr(self.tolerance))
        low, high = value - tolerance, value + tolerance
        others: dict[str, None] = {}
        for number in _numbers(text):
            if low <= number <= high:
                return Reading(True, self.claim)
            if len(others) < LISTED_ITEMS:
                others[clip(str(number), 30)] = None
        if not others:
            return Reading(False, f"has no number, so not {figure(self.value)}")
        margin = f" give or take {figure(self.tolerance)}" if self.tolerance else ""
        return Reading(False, f"has {listing(list(others))}, but not {figure(self.value)}{margin}")


def _numbers(text: str) -> Iterator[Decimal]:
    for match in _WRITTEN.finditer(text):
        sign = "-" if match["minus"] else ""
        for digits in _plain(match["digits"].translate(_GROUP_MARKS)):
            yield Decimal(f"{sign}{digits}{match['exponent'] or ''}")
            sign = ""


def _plain(digits: str) -> list[str]:
    """Each reading is the only one, so "40,50" is never also 40. English wins where both fit."""
    if _DECIMAL_POINT.fullmatch(digits):
        return [digits.replace(",", "")]
    if _DECIMAL_COMMA.fullmatch(digits):
        return [digits.replace(".", "").replace(",", ".")]
    items = digits.split(",")  # A list, as in "1,2.5,3", or a date, as in "1.12.2026".
    return [each for item in items for each in (item.split(".") if item.count(".") > 1 else [item])]
