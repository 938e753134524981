"""Lists the differences between two Specs, or two sets of settings, part by part."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from engine import limits
from engine.formats.yaml_text import write_yaml

Data = Mapping[str, Any]

_NAMED_ENTRIES = {"tools": ("Tool", "id"), "knowledge": ("Document", "title")}


@dataclass(frozen=True)
class Change:
    label: str
    old: str
    new: str

    @property
    def kind(self) -> str:
        return "changed" if self.old and self.new else "added" if self.new else "removed"

    @property
    def is_too_long(self) -> bool:
        return max(self.old.count("\n"), self.new.count("\n")) > limits.DIFFED_LINES or (
            len(self.old) + len(self.new) > 2 * limits.EDITED_CHARACTERS
        )


def changes(before: Data, after: Data) -> list[Change]:
    """List the changes with the prompt first. Each tool and each document is a separate part."""
    found: list[Change] = []
    for key in sorted({**after, **before}, key=lambda key: key != "prompt"):
        old, new = before.get(key), after.get(key)
        if old != new and key in _NAMED_ENTRIES:
            found += _of_entries(*_NAMED_ENTRIES[key], old or [], new or [])
        elif old != new:
            found.append(change_of(key.replace("_", " ").capitalize(), old, new))
    return found


def _of_entries(noun: str, key: str, before: list[Data], after: list[Data]) -> Iterator[Change]:
    old, new = ({each[key]: each.get("text", each) for each in side} for side in (before, after))
    for name in new | old:
        if old.get(name) != new.get(name):
            yield change_of(f"{noun} “{name}”", old.get(name), new.get(name))
    if [name for name in old if name in new] != [name for name in new if name in old]:
        yield change_of(f"Order of {noun.lower()}s", list(old), list(new))


def change_of(label: str, old: Any, new: Any) -> Change:
    texts = [_text(old), _text(new)]
    if texts[0].splitlines() == texts[1].splitlines():
        # They differ only in line endings, which show when they are spelled out.
        texts = [repr(old), repr(new)]
    return Change(label, *texts)


def _text(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else write_yaml(value)
