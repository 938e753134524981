"""Splits a valid RE2 pattern into its parts, so that it can be rewritten."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

_ESCAPE = r"\\(?:[pPx]\{[^}]*\}|[pP].|x..|[0-7]{1,3}|.)"
_POSIX = r"\[:\^?[a-z]+:\]"
_MEMBER = re.compile(rf"{_POSIX}|{_ESCAPE}|.", re.DOTALL)
_TOKEN = re.compile(
    r"\\Q(?P<quoted>.*?)(?:\\E|\Z)"
    r"|(?P<operator>\(\?P?<\w+>|\(\?[a-zA-Z-]*[:)]|\{\d+(?:,\d*)?\}|\\[bBAz]|[()|*+?^$])"
    rf"|(?P<set>\[\^?+\]?+(?:{_POSIX}|{_ESCAPE}|[^\]])*+\]|\.|(?=\\[A-Za-z0-7]){_ESCAPE})"
    r"|\\?(?P<literal>.)",
    re.DOTALL,
)


class Token(NamedTuple):
    kind: Literal["literal", "set", "operator"]
    """A set matches one character: it is a class, a dot or an escape such as `\\d` or `\\n`."""
    text: str
    """The token's source or, for a literal, the character itself."""
    start: int

    @property
    def source(self) -> str:
        return escape(self.text) if self.kind == "literal" else self.text


def tokens(pattern: str) -> Iterator[Token]:
    for found in _TOKEN.finditer(pattern):
        if found["quoted"] is not None:
            for at, character in enumerate(found["quoted"], found.start("quoted")):
                yield Token("literal", character, at)
        elif found["literal"]:
            yield Token("literal", found["literal"], found.start())
        else:
            yield Token("set" if found["set"] else "operator", found[0], found.start())


def members(token: Token) -> tuple[bool, list[str]]:
    """Return whether a set is negated, and what it lists. A range comes as three members."""
    if not token.text.startswith("["):
        return False, [token.text]
    negated = token.text.startswith("[^")
    return negated, _MEMBER.findall(token.text[1 + negated : -1])


def escape(text: str) -> str:
    """Return a pattern that matches just this text, and may also stand inside a class."""
    return re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", text)
