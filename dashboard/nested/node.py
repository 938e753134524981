"""Defines `Node`, which describes a value's controls, and `FormState`, which holds their text."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from django.template.loader import render_to_string
from django.utils.safestring import SafeString

ABSENT: Any = object()
Texts = Iterator[tuple[str, str]]


def as_posted(text: str) -> str:
    """Normalise line breaks and NUL, so that a text equals what a browser posts back for it."""
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "\ufffd")


def below(parent: str, child: str) -> str:
    return f"{parent}.{child}" if parent and child else parent or child


@dataclass
class FormState:
    texts: dict[str, str]
    """This maps each control's name to its text. Several values are joined by commas."""
    changed: set[str] = field(default_factory=set)
    """This names the controls that were edited, and the groups that hold them."""
    places: dict[str, str] = field(default_factory=dict)
    """This maps each dotted path in the data to its control."""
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
    """This tells apart two nodes of one key, of which `when` shows one at a time."""
    when: tuple[str, Collection[str]] | None = field(default=None, kw_only=True)
    """The node applies only while this sibling `Choice` has one of these values."""
    size: Literal["whole", "part", "short"] = field(default="whole", kw_only=True)
    more: bool = field(default=False, kw_only=True)
    """The node is folded away under "More options" while it is empty."""
    inline: bool = field(default=False, kw_only=True)
    """The key exists only in the form: in the data, the node's path is its parent's."""

    @abstractmethod
    def fill(self, name: str, value: Any) -> Texts:
        """Yield the name and text of each control that shows this value."""

    @abstractmethod
    def draw(self, state: FormState, name: str) -> SafeString: ...

    @abstractmethod
    def take(self, state: FormState, name: str, path: str, original: Any) -> Any:
        """Return the value that the controls hold, or `ABSENT`."""

    def read(self, state: FormState, name: str, path: str, original: Any) -> Any:
        state.places[path] = name
        value = self.take(state, name, path, original)
        return value if name in state.changed else original

    def is_blank(self, state: FormState, name: str) -> bool:
        return all(state.texts.get(each, text) == text for each, text in self.fill(name, ABSENT))

    def render(self, template: str, state: FormState, name: str, **context: Any) -> SafeString:
        context |= {"node": self, "name": name, "errors": state.errors.get(name)}
        return render_to_string(f"nested/{template}.html", context)
