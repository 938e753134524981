"""Fills `{{placeholders}}`. There is one pass over plain names, so a value is never read again."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from engine import limits
from engine.errors import RunError, did_you_mean

PLACEHOLDER = re.compile(r"\{\{[ \t]{0,8}([A-Za-z_][A-Za-z0-9_-]{0,63})[ \t]{0,8}\}\}")


def placeholders(template: str) -> list[str]:
    """List the names that a template uses, each once, in order."""
    return list(dict.fromkeys(PLACEHOLDER.findall(template)))


def texts_in(value: Any) -> Iterator[str]:
    """Yield the texts of a JSON value, which may be templates. Its keys are not among them."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)


def render(template: str, values: Mapping[str, str], *, what: str = "prompt") -> str:
    used = PLACEHOLDER.findall(template)
    if missing := [name for name in dict.fromkeys(used) if name not in values]:
        names = ", ".join("{{" + name + "}}" for name in missing[:20])
        hint = did_you_mean(missing[0], values.keys() - set(used))
        raise RunError(f"The {what} has no value for {names}. Give one in variables.{hint}")
    # A long value in many placeholders would multiply, so the size is known before it is built.
    if sum(len(values[name]) for name in used) > limits.PROMPT_CHARACTERS:
        raise RunError(
            f"The variables add more than {limits.PROMPT_CHARACTERS:,} characters to the {what}."
        )
    return PLACEHOLDER.sub(lambda found: values[found[1]], template)
