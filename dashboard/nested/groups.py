"""Nodes that hold others: an object, a list, and an object whose keys the user names.

A row's controls are named by its place in the stored list, or by a new name from the browser.
So rows can be moved and removed without renumbering, and each still finds its stored value.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

from django.utils.safestring import SafeString

from dashboard.nested.node import ABSENT, Node, Sheet, Texts, below

NAME = "_name"
"""The key of the node that holds a row's name in `Named`."""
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

    def take(self, sheet: Sheet, name: str, path: str, original: Any) -> Any:
        stored = {} if original is ABSENT else self.split(original)
        choices, values = self._choices(name, stored), {}
        for node, own in self._names(name):
            applied = self._applies(node, name, choices)
            if self._applies(node, name, sheet.texts):
                before = stored.get(node.key, ABSENT) if applied else ABSENT
                place = path if node.inline else below(path, node.key)
                values[node.key] = node.read(sheet, own, place, before)
            elif applied:
                values.setdefault(node.key, ABSENT)
        data = {key: value for key, value in (stored | values).items() if value is not ABSENT}
        return self.join(data)

    def draw(self, sheet: Sheet, name: str) -> SafeString:
        plain: list[Data] = []
        folded: list[Data] = []
        unfold = False
        for node, own in self._names(name):
            shown = self._applies(node, name, sheet.texts)
            part: Data = {"html": node.draw(sheet, own), "size": node.size, "shown": shown}
            if node.when:
                part |= {"by": below(name, node.when[0]), "values": " ".join(node.when[1])}
            (folded if node.more else plain).append(part)
            if node.more and shown:
                unfold = unfold or sheet.has_errors(own) or not node.is_blank(sheet, own)
        return self.render("group", sheet, name, plain=plain, folded=folded, unfold=unfold)


@dataclass
class Rows(Node):
    row: Group = field(default_factory=Group)
    noun: str = field(default="row", kw_only=True)
    ordered: bool = field(default=False, kw_only=True)
    title: str = field(default="", kw_only=True)
    """With the key of a row's title, rows are cards that fold."""
    gist: str = field(default="", kw_only=True)
    """The key whose text stands beside the title of a folded card."""
    boxed: bool = field(default=False, kw_only=True)
    empty: str = field(default="", kw_only=True)

    def entries(self, value: Any) -> list[Any]:
        return value if isinstance(value, list) else []

    def fill(self, name: str, value: Any) -> Texts:
        entries = self.entries(value)
        yield name, "".join(f",{place}" for place in range(len(entries)))
        for place, entry in enumerate(entries):
            yield from self.row.fill(f"{name}.{place}", entry)

    def _rows(self, sheet: Sheet, name: str, original: Any) -> Iterator[tuple[str, Any]]:
        """Each row's name and stored value. A new row that was left empty does not count."""
        stored = {str(place): entry for place, entry in enumerate(self.entries(original))}
        for key in self._keys(sheet, name):
            if key in stored or not self.row.is_blank(sheet, f"{name}.{key}"):
                yield f"{name}.{key}", stored.get(key, ABSENT)

    def _keys(self, sheet: Sheet, name: str) -> list[str]:
        first = self.row.nodes[0]
        keys = dict.fromkeys(sheet.texts.get(name, "").split(","))
        return [key for key in keys if f"{name}.{key}.{first.name or first.key}" in sheet.texts]

    def take(self, sheet: Sheet, name: str, path: str, original: Any) -> Any:
        rows = enumerate(self._rows(sheet, name, original))
        found = [self.row.read(sheet, own, f"{path}.{at}", stored) for at, (own, stored) in rows]
        return [{} if entry is ABSENT else entry for entry in found] or ABSENT

    def draw(self, sheet: Sheet, name: str) -> SafeString:
        keys, mark = self._keys(sheet, name), f"new{uuid4().hex[:8]}"
        rows = [self._draw_row(sheet, name, key, alone=len(keys) == 1) for key in keys]
        blank = Sheet(dict(self.row.fill(f"{name}.{mark}", ABSENT)))
        pattern = self._draw_row(blank, name, mark, alone=True)
        return self.render("rows", sheet, name, rows=rows, mark=mark, pattern=pattern)

    def _draw_row(self, sheet: Sheet, name: str, key: str, *, alone: bool) -> SafeString:
        own = f"{name}.{key}"
        return self.render(
            "row",
            sheet,
            name,
            key=key,
            body=self.row.draw(sheet, own),
            title=sheet.texts.get(f"{own}.{self.title}", ""),
            gist=sheet.texts.get(f"{own}.{self.gist}", "")[:200],
            open=alone or own in sheet.changed or sheet.has_errors(own),
        )


@dataclass
class Named(Rows):
    """`unpack` and `pack` lie between an entry's value and its row's other keys."""

    unpack: Callable[[Any], Data] = field(default=_as_object, kw_only=True)
    pack: Callable[[Data], Any] = field(default=dict, kw_only=True)

    def entries(self, value: Any) -> list[Any]:
        return [{**self.unpack(item), NAME: key} for key, item in _as_object(value).items()]

    def take(self, sheet: Sheet, name: str, path: str, original: Any) -> Any:
        found: Data = {}
        for own, stored in self._rows(sheet, name, original):
            control = f"{own}.{NAME}"
            key = sheet.texts.get(control, "").strip()
            key = key if control in sheet.changed or stored is ABSENT else stored[NAME]
            row = _as_object(self.row.read(sheet, own, f"{path}.{key}", stored))
            sheet.places[f"{path}.{key}"] = control
            if row.pop(NAME, None) is None:
                sheet.refuse(control, "This field is required.")
            elif key in found:
                sheet.refuse(control, f"This {self.noun} is listed twice.")
            found[key] = self.pack(row) if own in sheet.changed else original[key]
        return found or ABSENT


def pairs(key: str, label: str, name: Node, value: Node, *, blank: Any = "", **rest: Any) -> Named:
    """Rows of a name and one value. `name` has the key `NAME`, and `value` the key `value`."""
    value.inline = True
    return Named(
        key,
        label,
        Group(nodes=[name, value]),
        unpack=lambda item: {"value": item},
        pack=lambda row: row.get("value", blank),
        **rest,
    )
