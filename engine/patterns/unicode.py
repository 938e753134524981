r"""Gives `\b`, `\w`, `\d` and `\s` their meaning in every script. In RE2 they know only ASCII.

RE2 has no look-around with which to write a word boundary. So each character of the text is put
between two ASCII tags, and the pattern is rewritten to match tagged characters. The first tag
tells the character's kind. Both are digits at a word character and punctuation elsewhere, so RE2's
own `\b` holds in the right places. Opening and closing tags differ, so no match can begin in the
middle of a character. A line break has no tags, which keeps `^` and `$` working.
"""

import re
import unicodedata
from array import array
from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache

from engine import patterns
from engine.comparison.normalization import JOINED_SCRIPTS, Span
from engine.patterns.syntax import Token, members, tokens

_LETTER, _DIGIT, _UNDERSCORE, _SPACE, _OTHER = "0", "1", "2", "#", "%"
# A letter of a script without spaces takes whichever tags put a boundary on both of its sides.
_JOINED, _JOINED_AFTER_WORD = "3", "!"
_END_OF_WORD, _END_OF_OTHER = "9", "~"
_LETTERS = {_LETTER, _JOINED, _JOINED_AFTER_WORD}
_WORD = _LETTERS | {_DIGIT, _UNDERSCORE}
_ALL = _WORD | {_SPACE, _OTHER}
_NAMED = {"word": _WORD, "digit": {_DIGIT}, "space": {_SPACE}}
_POSIX = _NAMED | {"alpha": _LETTERS, "alnum": _LETTERS | {_DIGIT}}
_KINDS = (
    {f"\\{name[0]}": kinds for name, kinds in _NAMED.items()}
    | {f"\\{name[0].upper()}": _ALL - kinds for name, kinds in _NAMED.items()}
    | {f"[:{name}:]": kinds for name, kinds in _POSIX.items()}
    | {f"[:^{name}:]": _ALL - kinds for name, kinds in _POSIX.items()}
)
_CASED = {"[:upper:]": r"\p{Lu}", "[:lower:]": r"\p{Ll}"}
_KNOWS_ONLY_ASCII = re.compile(r"\\[bBwWdDsS]|\[:")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_IS_JOINED = re.compile(f"[{JOINED_SCRIPTS}]")


def find(pattern: str, text: str, *, ignore_case: bool) -> Iterator[Span]:
    """Yield the spans of all matches. Raise `ValueError` if the pattern is too large to rewrite."""
    if text.isascii() or not _KNOWS_ONLY_ASCII.search(pattern) or not _needs_tags(text):
        compiled = patterns.compile_rewritten(pattern, ignore_case=ignore_case)
        yield from (match.span() for match in compiled.finditer(text))
        return
    tagged, starts = _tag(text)
    for match in _for_tagged_text(pattern, ignore_case).finditer(tagged):
        start, end = match.span()
        yield bisect_left(starts, start), bisect_left(starts, end)


def matches(pattern: str, text: str) -> bool:
    return next(find(pattern, text, ignore_case=False), None) is not None


def validates(pattern: str, text: str) -> bool:
    r"""Apply the pattern of a JSON Schema or a record's field, whose classes are ASCII.

    JSON Schema defines them so, and `^\d+$` is there to keep other digits out. But an ASCII `\b`
    never holds around a word of another script, so a pattern that has both covers every script.
    """
    if r"\b" in pattern and _needs_tags(pattern):
        return matches(pattern, text)
    return patterns.compile(pattern).search(text) is not None


def ascii_classes(pattern: str) -> Iterator[str]:
    """Yield the parts of a pattern that plain RE2 reads as ASCII, and `find` as any script."""
    for token in tokens(pattern):
        if token.kind == "set":
            yield from (each for each in members(token)[1] if each in _KINDS or each in _CASED)
        elif token.kind == "operator" and token.text in (r"\b", r"\B"):
            yield token.text


def _needs_tags(text: str) -> bool:
    """Say whether the text has letters, digits or spaces outside ASCII.

    RE2 is already right about punctuation and symbols, such as a curly quote or an emoji.
    """
    return any(_kind(found[0]) != _OTHER for found in _NOT_ASCII.finditer(text))


def _kind(character: str) -> str:
    if character.isdecimal():
        return _DIGIT
    if _IS_JOINED.match(character):
        return _JOINED
    # A variation selector is a mark too, but it belongs to an emoji.
    if unicodedata.category(character)[0] in "LM" and not "\ufe00" <= character <= "\ufe0f":
        return _LETTER
    return _UNDERSCORE if character == "_" else _SPACE if character.isspace() else _OTHER


def _tag(text: str) -> tuple[str, "array[int]"]:
    """Return the tagged text, and the position in it at which each character starts."""
    kinds = text.translate({ord(each): _kind(each) for each in set(text)}) + _OTHER
    tagged, starts, position, in_word = bytearray(), array("q"), 0, False
    for index, character in enumerate(text):
        opening = kinds[index]
        if opening == _JOINED:
            opening = _JOINED_AFTER_WORD if in_word else _JOINED
            in_word = kinds[index + 1] in (_JOINED, _SPACE, _OTHER)
        else:
            in_word = opening.isdigit()
        closing = _END_OF_WORD if in_word else _END_OF_OTHER
        piece = character if character == "\n" else opening + character + closing
        starts.append(position)
        position += len(piece)
        tagged += piece.encode()
    return tagged.decode(), starts


@lru_cache(maxsize=256)
def _for_tagged_text(pattern: str, ignore_case: bool) -> patterns.Compiled:
    parts, dot_takes_lines = [], [False]
    for token in tokens(pattern):
        if token.kind != "operator":
            parts.append(_one_character(token, dot_takes_lines[-1]))
            continue
        parts.append(token.text)
        if token.text == ")":
            dot_takes_lines.pop()
        elif token.text.startswith("("):
            if not token.text.endswith(")"):
                dot_takes_lines.append(dot_takes_lines[-1])
            if flags := re.fullmatch(r"\(\?(\w*)-?(\w*)[:)]", token.text):
                is_on = dot_takes_lines[-1] or "s" in flags[1]
                dot_takes_lines[-1] = is_on and "s" not in flags[2]
    return patterns.compile_rewritten("".join(parts), ignore_case=ignore_case)


def _one_character(token: Token, dot_takes_lines: bool) -> str:
    if token.kind == "literal":
        return r"\n" if token.text == "\n" else f"(?:{_tagged(_ALL, token.source)})"
    if token.text in (".", r"\C"):
        options, takes_lines = [_tagged(_ALL)], dot_takes_lines or token.text != "."
    else:
        options = list(_options(token))
        takes_lines = patterns.compile(token.text).search("\n") is not None
    if takes_lines:
        options.append(r"\n")
    return "(?:{})".format("|".join(options) or r"[^\s\S]")


def _options(token: Token) -> Iterator[str]:
    negated, listed = members(token)
    kinds: set[str] = set()
    rest = ""
    for index, member in enumerate(listed):
        if member in _KINDS:
            kinds |= _KINDS[member]
            continue
        # Taking a member out must not turn the dash beside it into a range.
        beside = listed[max(index - 1, 0) : index + 2]
        is_plain = member in "^[]" or (member == "-" and not _KINDS.keys().isdisjoint(beside))
        rest += f"\\{member}" if is_plain else _CASED.get(member, member)
    if negated:
        if kinds != _ALL:
            yield _tagged(_ALL - kinds, f"[^{rest}]" if rest else r"[^\n]")
        return
    if kinds:
        yield _tagged(kinds)
    if rest:
        yield _tagged(_ALL, f"[{rest}]")


def _tagged(kinds: set[str], character: str = r"[^\n]") -> str:
    return f"[{''.join(sorted(kinds))}]{character}[{_END_OF_WORD}{_END_OF_OTHER}]"
