"""Searches text columns whatever the letter case, in every script and on both databases.

`icontains` folds only ASCII on SQLite, and on PostgreSQL only what the database's locale knows. A
pattern that lists each form of each letter depends on neither.
"""

import re
from collections import defaultdict
from functools import cache

from django.db.models import Q

# No character at or above this code point has a letter case.
_END_OF_CASED = 0x20000
# Turkish pairs these with I and i the other way round, so all four count as one letter.
_TURKISH = str.maketrans("\u0130\u0131", "ii")
_LONGEST_FOLD = 3


def containing(text: str, *columns: str) -> Q:
    """Select the rows in which any of the columns holds the text."""
    pattern = _pattern(fold_case(text.replace("\0", "\ufffd")))
    return Q(*((f"{column}__regex", pattern) for column in columns), _connector=Q.OR)


def _pattern(folded: str) -> str:
    pieces, start = [], 0
    while start < len(folded):
        heads = (folded[start : start + length] for length in range(_LONGEST_FOLD, 1, -1))
        head = next((each for each in heads if each in _forms()), folded[start])
        spelled = "".join(map(_letter, head))
        # One character may stand for several letters, as ß does for ss.
        pieces.append(f"(?:{spelled}|[{_forms()[head]}])" if len(head) > 1 else spelled)
        start += len(head)
    return "".join(pieces)


def _letter(folded: str) -> str:
    others = _forms().get(folded)
    return f"[{folded}{others}]" if others else re.escape(folded)


def fold_case(text: str) -> str:
    return text.translate(_TURKISH).casefold()


@cache
def _forms() -> dict[str, str]:
    """Map each folded text to the other characters that fold to it."""
    forms: dict[str, str] = defaultdict(str)
    for character in map(chr, range(_END_OF_CASED)):
        if (folded := fold_case(character)) != character:
            forms[folded] += character
    return dict(forms)
