"""Defines the nodes that hold others: an object, a list, and an object with user-named keys.

A row's controls are named by its place in the stored list, or by a new name from the browser.
So rows can be moved and removed without renumbering, and each still finds its stored value.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

from django.utils.safestring import SafeString

from dashboard.nested.node import ABSENT, FormState, Node, Texts, below

NAME = "_name"
"""In `Named`, the node with this key holds a row's name."""
Data = dict[str, Any]


def _as_object(value: Any) -> Data:
    return dict(value) if isinstance(value, dict) else {}


@dataclass
class Group(Node):
    """Keys that no node shows are kept. `split` and `join` reshape a value for the form."""

    nodes: Sequence[Node] = ()
    split: Callable[[Any], Data] = field(default=_as_object, kw_only=True)
    join: Callable[[Data], Any] = field(default=lambda data: data or ABSENT, kw_only=True)

    def _names(self, name: str) -> Iterator[tuple[Node, str]]:
        return ((node, below(name, node.name or node.key)) for node in self.nodes)

    def _applies(self, node: Node, name: str, texts: Mapping[str, str]) -> bool:
        return not node.when or texts.get(below(name, node.when[0]), "") in node.when[1]

    def _choices(self, name: str, data: Data) -> dict[str, str]:
        deciding = {node.when[0] for node in self.nodes if node.when}
        return {
            control: text
            for node, own in self._names(name)
            if node.key in deciding
            for control, text in node.fill(own, data.get(node.key, ABSENT))
        }

    def fill(self, name: str, value: Any) -> Texts:
        data = {} if value is ABSENT else self.split(value)
        choices = self._choices(name, data)
        for node, own in self._names(name):
            applies = self._applies(node, name, choices)
            yield from node.fill(own, data.get(node.key, ABSENT) if applies else ABSENT)

    def take(self, state: FormState, name: str, path: str, original: Any) -> Any:
        stored = {} if original is ABSENT else self.split(original)
        choices, values = self._choices(name, stored), {}
        for node, own in self._names(name):
            applied = self._applies(node, name, choices)
            if self._applies(node, name, state.texts):
                before = stored.get(node.key, ABSENT) if applied else ABSENT
                place = path if node.inline else below(path, node.key)
                values[node.key] = node.read(state, own, place, before)
            elif applied:
                values.setdefault(node.key, ABSENT)
        data = {key: value for key, value in (stored | values).items() if value is not ABSENT}
        return self.join(data)

    def draw(self, state: FormState, name: str) -> SafeString:
        plain: list[Data] = []
        folded: list[Data] = []
        unfold = False
        for node, own in self._names(name):
            shown = self._applies(node, name, state.texts)
            part: Data = {"html": node.draw(state, own), "size": node.size, "shown": shown}
            if node.when:
                part |= {"by": below(name, node.when[0]), "values": " ".join(node.when[1])}
            (folded if node.more else plain).append(part)
            if node.more and shown:
                unfold = unfold or state.has_errors(own) or not node.is_blank(state, own)
        return self.render("group", state, name, plain=plain, folded=folded, unfold=unfold)


@dataclass
class Rows(Node):
    row: Group = field(default_factory=Group)
    noun: str = field(default="row", kw_only=True)
    ordered: bool = field(default=False, kw_only=True)
    title: str = field(default="", kw_only=True)
    """If this names the key of a row's title, the rows are cards that fold."""
    gist: str = field(default="", kw_only=True)
    """The text of this key stands beside the title of a folded card."""
    boxed: bool = field(default=False, kw_only=True)
    empty: str = field(default="", kw_only=True)

    def entries(self, value: Any) -> list[Any]:
        return value if isinstance(value, list) else []

    def fill(self, name: str, value: Any) -> Texts:
        entries = self.entries(value)
        yield name, "".join(f",{place}" for place in range(len(entries)))
        for place, entry in enumerate(entries):
            yield from self.row.fill(f"{name}.{place}", entry)

    def _rows(self, state: FormState, name: str, original: Any) -> Iterator[tuple[str, Any]]:
        """Yield each row's name and stored value, skipping new rows that were left empty."""
        stored = {str(place): entry for place, entry in enumerate(self.entries(original))}
        for key in self._keys(state, name):
            if key in stored or not self.row.is_blank(state, f"{name}.{key}"):
                yield f"{name}.{key}", stored.get(key, ABSENT)

    def _keys(self, state: FormState, name: str) -> list[str]:
        first = self.row.nodes[0]
        keys = dict.fromkeys(state.texts.get(name, "").split(","))
        return [key for key in keys if f"{name}.{key}.{first.name or first.key}" in state.texts]

    def take(self, state: FormState, name: str, path: str, original: Any) -> Any:
        rows = enumerate(self._rows(state, name, original))
        found = [self.row.read(state, own, f"{path}.{at}", stored) for at, (own, stored) in rows]
        return [{} if entry is ABSENT else entry for entry in found] or ABSENT

    def draw(self, state: FormState, name: str) -> SafeString:
        keys, mark = self._keys(state, name), f"new{uuid4().hex[:8]}"
        rows = [self._draw_row(state, name, key, alone=len(keys) == 1) for key in keys]
        blank = FormState(dict(self.row.fill(f"{name}.{mark}", ABSENT)))
        pattern = self._draw_row(blank, name, mark, alone=True)
        return self.render("rows", state, name, rows=rows, mark=mark, pattern=pattern)

    def _draw_row(self, state: FormState, name: str, key: str, *, alone: bool) -> SafeString:
        own = f"{name}.{key}"
        return self.render(
            "row",
            state,
            name,
            key=key,
            body=self.row.draw(state, own),
            title=state.texts.get(f"{own}.{self.title}", ""),
            gist=state.texts.get(f"{own}.{self.gist}", "")[:200],
            open=alone or own in state.changed or state.has_errors(own),
        )


@dataclass
class Named(Rows):
    """Edits an object as rows. `unpack` turns a value into a row, and `pack` turns it back."""

    unpack: Callable[[Any], Data] = field(default=_as_object, kw_only=True)
    pack: Callable[[Data], Any] = field(default=dict, kw_only=True)

    def entries(self, value: Any) -> list[Any]:
        return [{**self.unpack(item), NAME: key} for key, item in _as_object(value).items()]

    def take(self, state: FormState, name: str, path: str, original: Any) -> Any:
        found: Data = {}
        for own, stored in self._rows(state, name, original):
            control = f"{own}.{NAME}"
            key = state.texts.get(control, "").strip()
            key = key if control in state.changed or stored is ABSENT else stored[NAME]
            row = _as_object(self.row.read(state, own, f"{path}.{key}", stored))
            state.places[f"{path}.{key}"] = control
            if row.pop(NAME, None) is None:
                state.refuse(control, "This field is required.")
            elif key in found:
                state.refuse(control, f"This {self.noun} is listed twice.")
            found[key] = self.pack(row) if own in state.changed else original[key]
        return found or ABSENT


def pairs(key: str, label: str, name: Node, value: Node, *, blank: Any = "", **rest: Any) -> Named:
    """Build rows of a name and a value. `name` has the key `NAME`, and `value` the key `value`."""
    value.inline = True
    return Named(
        key,
        label,
        Group(nodes=[name, value]),
        unpack=lambda item: {"value": item},
        pack=lambda row: row.get("value", blank),
        **rest,
    )
