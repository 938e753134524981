"""Reads one variable of the environment, and refuses a wrong value by the variable's name."""

import os

from django.core.exceptions import ImproperlyConfigured


def read_text(name: str) -> str:
    """Read a variable as it is. `env.str` would take a value that starts with `$` for a name."""
    return os.environ.get(name, "")


def read_number(name: str, default: int, *, least: int = 1) -> int:
    text = read_text(name) or str(default)
    if not text.isdecimal() or int(text) < least:
        raise ImproperlyConfigured(f"{name} must be a whole number, {least} or more.")
    return int(text)


def read_choice(name: str, default: str, *others: str) -> str:
    text = read_text(name).lower() or default
    if text not in (default, *others):
        raise ImproperlyConfigured(
            f"{name} must be one of: {', '.join(sorted({default, *others}))}."
        )
    return text
