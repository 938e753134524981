"""Checks the length of a reply in words."""

import re
from typing import Literal, Self

from pydantic import Field, model_validator

from engine.comparison.normalization import HAN_AND_KANA, UNSPACED_LETTERS, normalize
from engine.grading.checks.replies import LocalCheck, TextFinding
from engine.schema.base import FieldError
from engine.wording import counted

# Without a dictionary, a word is one Han or kana character, or four of a script such as Thai.
_UNSPACED_WORD = re.compile(f"[{HAN_AND_KANA}]|[{UNSPACED_LETTERS}]{{1,4}}")
_WORD = re.compile(r"[^\W_]\S*")


class WordCount(LocalCheck):
    type: Literal["word_count"]
    min: int | None = Field(None, ge=0, le=10**9)
    max: int | None = Field(None, ge=0, le=10**9)

    @model_validator(mode="after")
    def _can_pass_and_fail(self) -> Self:
        if self.max is None and not self.min:
            raise FieldError("max", "Give a max, or a min of 1 or more.")
        if self.max is not None and (self.min or 0) > self.max:
            raise FieldError("min", f"Must not be more than max, which is {self.max}.")
        return self

    @property
    def claim(self) -> str:
        if self.max is None:
            return f"has at least {counted(self.min or 0, 'word')}"
        lower = f"{self.min:,} to" if self.min else "at most"
        return f"has {lower} {counted(self.max, 'word')}"

    @property
    def effort(self) -> int:
        return 40

    def read(self, text: str) -> TextFinding:
        count = count_words(text)
        says = f"has {counted(count, 'word')}"
        if self.min is not None and count < self.min:
            return TextFinding(False, f"{says}, fewer than {self.min:,}")
        if self.max is not None and count > self.max:
            return TextFinding(False, f"{says}, more than {self.max:,}")
        return TextFinding(True, says)


def count_words(text: str) -> int:
    """Count the words that hold a letter or a digit. A long dash separates two words."""
    text = normalize(text.replace("\u2014", " ")).replace("--", " ")
    text, unspaced = (text, 0) if text.isascii() else _UNSPACED_WORD.subn(" ", text)
    return unspaced + len(_WORD.findall(text))
