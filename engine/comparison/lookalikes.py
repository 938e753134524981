"""Names the difference between two texts that look alike but do not count as the same."""

import re
import unicodedata

from engine.comparison.normalization import CASE, WORDS, Rule, normalize, original_spans

# These Cyrillic and Greek letters are drawn like the Latin ones below them.
_LETTERS = str.maketrans(
    "\u0430\u0441\u0435\u04bb\u0456\u0458\u043e\u0440\u0455\u0445\u0443\u03bf\u03bd"
    "\u0410\u0412\u0421\u0415\u041d\u0406\u0408\u041a\u041c\u041e\u0420\u0405\u0422\u0425"
    "\u0391\u0392\u0395\u0397\u0399\u039a\u039c\u039d\u039f\u03a1\u03a4\u03a7\u03a5\u0396",
    "acehijopsxyovABCEHIJKMOPSTXABEHIKMNOPTXYZ",
)
_TWIN_LETTER = re.compile(f"[{''.join(map(chr, _LETTERS))}]")
_LOOKS = (*WORDS, Rule(lambda text: text.translate(_LETTERS), lambda _: ()))
_CONTROLS = {"\n": "LINE FEED", "\r": "CARRIAGE RETURN", "\t": "TAB"}


def has_twin_letters(text: str) -> bool:
    """Say whether the text has a Cyrillic or Greek letter that is drawn like a Latin one."""
    return not text.isascii() and _TWIN_LETTER.search(text) is not None


def difference(wanted: str, actual: str, *, within: bool = False, ignore_case: bool = False) -> str:
    """Return a remark in brackets if `actual` only looks like `wanted`.

    With `within`, any part of `actual` may look like it.
    """
    rules = (*_LOOKS, CASE) if ignore_case else _LOOKS
    looks, seen = normalize(wanted, rules), normalize(actual, rules)
    if within:
        if not looks or (start := seen.find(looks)) < 0:
            return ""
        [(start, end)] = original_spans(actual, rules, [(start, start + len(looks))])
        actual = actual[start : end + len(wanted)]
    elif looks.strip() != seen.strip():
        return ""
    if ignore_case:
        wanted, actual = CASE.apply(wanted), CASE.apply(actual)
    at = shared_length(wanted, actual)
    if wanted == actual or (within and at == len(wanted)):
        return ""
    return f" (it has {name_of(actual[at : at + 1])} in place of {name_of(wanted[at : at + 1])})"


def shared_length(one: str, other: str) -> int:
    """Count the characters that the two texts have in common at their start."""
    unequal = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(unequal, min(len(one), len(other)))


def name_of(character: str) -> str:
    if not character:
        return "nothing"
    name = _CONTROLS.get(character) or unicodedata.name(character, "")
    return f"U+{ord(character):04X} {name}".rstrip()
