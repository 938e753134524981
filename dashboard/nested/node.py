"""A node describes one piece of data and its controls. A sheet holds what the controls say."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from django.template.loader import render_to_string
from django.utils.safestring import SafeString

ABSENT: Any = object()
Texts = Iterator[tuple[str, str]]


def as_posted(text: str) -> str:
    """The same for a text and for what a browser sends back after showing it."""
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "\ufffd")


def below(parent: str, child: str) -> str:
    return f"{parent}.{child}" if parent and child else parent or child


@dataclass
class Sheet:
    texts: dict[str, str]
    """By the control's name. Several values under one name are joined by commas."""
    changed: set[str] = field(default_factory=set)
    """The controls that differ from how they were drawn, and all that lies above them."""
    places: dict[str, str] = field(default_factory=dict)
    """The control for each dotted path in the data."""
    errors: dict[str, list[str]] = field(default_factory=dict)

    def type(self, typed: Mapping[str, str]) -> None:
        for name, text in typed.items():
            if name not in self.texts or as_posted(text) != as_posted(self.texts[name]):
                self.texts[name] = as_posted(text)
                steps = name.split(".", 64)
                self.changed.update(".".join(steps[:end]) for end in range(len(steps) + 1))

    def refuse(self, name: str, message: str) -> None:
        self.errors.setdefault(name, []).append(message)

    def has_errors(self, name: str) -> bool:
        return any(f"{other}.".startswith(f"{name}.") for other in self.errors)


@dataclass
class Node(ABC):
    key: str = ""
    label: str = ""
    help: str = field(default="", kw_only=True)
    name: str = field(default="", kw_only=True)
    """Tells apart two nodes of one key, of which `when` shows one at a time."""
    when: tuple[str, Collection[str]] | None = field(default=None, kw_only=True)
    """A sibling `Choice`, and those of its values with which this node applies."""
    size: Literal["whole", "part", "short"] = field(default="whole", kw_only=True)
    more: bool = field(default=False, kw_only=True)
    """Folded away under "More options" while it is empty."""
    inline: bool = field(default=False, kw_only=True)
    """The key exists only in the form: in the data, the node's path is its parent's."""

    @abstractmethod
    def fill(self, name: str, value: Any) -> Texts:
        """The text of each control that shows this value."""

    @abstractmethod
    def draw(self, sheet: Sheet, name: str) -> SafeString: ...

    @abstractmethod
    def take(self, sheet: Sheet, name: str, path: str, original: Any) -> Any:
        """The value that the controls hold, or `ABSENT`."""

    def read(self, sheet: Sheet, name: str, path: str, original: Any) -> Any:
        sheet.places[path] = name
        value = self.take(sheet, name, path, original)
        return value if name in sheet.changed else original

    def is_blank(self, sheet: Sheet, name: str) -> bool:
        return all(sheet.texts.get(each, text) == text for each, text in self.fill(name, ABSENT))

    def render(self, template: str, sheet: Sheet, name: str, **context: Any) -> SafeString:
        context |= {"node": self, "name": name, "errors": sheet.errors.get(name)}
        return render_to_string(f"nested/{template}.html", context)
