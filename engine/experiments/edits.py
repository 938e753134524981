"""Splits the change between two Specs into edits, and builds the Spec with any set of them."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from engine.experiments.prompt_edits import PromptChange
from engine.schema.spec import Spec

# These measure the assistant and are no part of it, so every variant has the newer Spec's.
MEASURING = ("judge", "simulator", "embeddings", "evaluations", "checks_revision")
MOVED = "moved"
_NAMED_BY = {("tools",): "id", ("knowledge",): "title"} | {
    ("guards", stage): "name" for stage in ("input", "output")
}
_KEYED = ("parameters", "variables", "stub_rules", "approvals", "inputs", "collections")

_ABSENT: Any = object()

Path = tuple[str, ...]


@dataclass(frozen=True)
class Edit:
    part: str
    """This is a top-level key of the Spec."""
    before: Any
    after: Any
    """Each side is null where the thing does not exist."""
    name: str | None = None
    """This is the id, title or key of the entry that changed, if the part has several.

    For a model it gives the providers, if they differ too. A sentence may be `moved`.
    """


@dataclass(frozen=True)
class _Slot:
    """Holds one entry or value, as each side has it."""

    path: Path
    old: Any
    new: Any
    edit: Edit | None


class SpecChange:
    def __init__(self, before: Spec, after: Spec) -> None:
        old, self._new = before.dump(), after.dump()
        self._prompt = PromptChange(before.prompt or "", after.prompt or "")
        self._is_split = bool(before.prompt and after.prompt and self._prompt.edits)
        if self._is_split:
            del old["prompt"], self._new["prompt"]
        self._slots = list(_slots(old, self._new))
        self.edits = [slot.edit for slot in self._slots if slot.edit]
        self._first_of_prompt = len(self.edits)
        for was, now in self._prompt.edits if self._is_split else ():
            self.edits.append(Edit("prompt", was, now, MOVED if was == now else None))

    def with_edits(self, made: Collection[int]) -> Spec:
        """Build the Spec in which only these edits are made. Raises `Invalid` if they clash."""
        data = {key: self._new[key] for key in MEASURING if key in self._new}
        number = -1
        for slot in self._slots:
            number += slot.edit is not None
            value = slot.old if slot.edit and number not in made else slot.new
            if value is not _ABSENT:
                _put(data, slot.path, value)
        if self._is_split:
            first = self._first_of_prompt
            data["prompt"] = self._prompt.with_edits({at - first for at in made if at >= first})
        return Spec.parse(data)


def _put(data: dict[str, Any], path: Path, value: Any) -> None:
    if not path:
        data |= value
        return
    for key in path[:-1]:
        data = data.setdefault(key, {})
    if path[-1].endswith("[]"):
        data.setdefault(path[-1][:-2], []).append(value)
    else:
        data[path[-1]] = value


def _slots(old: dict[str, Any], new: dict[str, Any]) -> Iterator[_Slot]:
    """Yield what other parts refer to before those parts, so that early edits can stand alone."""
    whole = ("provider", "model", "agent")
    sides = [{key: side[key] for key in whole if key in side} for side in (old, new)]
    changed = next(
        (key for key in ("agent", "model", "provider") if old.get(key) != new.get(key)), ""
    )
    providers = None
    if changed == "model" and old.get("provider") != new.get("provider"):
        providers = f"provider {old.get('provider')} to {new.get('provider')}"
    model = Edit(changed, old.get(changed), new.get(changed), providers) if changed else None
    yield _Slot((), sides[0], sides[1], model)
    for path, name in _NAMED_BY.items():
        lists = [side.get(path[0], {}) for side in (old, new)]
        lists = [each.get(path[-1], []) for each in lists] if path[1:] else lists
        yield from _entries(path, name, list(lists[0]), list(lists[1]))
    for part in (*_KEYED, "guards"):
        was, now = old.get(part, {}), new.get(part, {})
        keys = (key for key in now | was if (part, key) not in _NAMED_BY)
        yield from (_slot((part, key), was, now, key, key) for key in keys)
    split = {*MEASURING, *whole, *_KEYED, *(path[0] for path in _NAMED_BY)}
    for part in sorted((old.keys() | new.keys()) - split):
        yield _slot((part,), old, new, part, None)


def _slot(
    path: Path, was: dict[str, Any], now: dict[str, Any], key: str, name: str | None
) -> _Slot:
    old, new = was.get(key, _ABSENT), now.get(key, _ABSENT)
    edit = Edit(path[0].removesuffix("[]"), was.get(key), now.get(key), name)
    return _Slot(path, old, new, edit if old != new else None)


def _entries(path: Path, key: str, old: list[Any], new: list[Any]) -> Iterator[_Slot]:
    was, now = ({entry.get(key): entry for entry in side} for side in (old, new))
    same_order = [name for name in was if name in now] == [name for name in now if name in was]
    if not same_order or len(was) < len(old) or len(now) < len(new):
        yield _Slot(path, old, new, Edit(path[0], old, new) if old != new else None)
        return
    names = list(now)
    for place, name in enumerate(was):
        if name not in now:
            names.insert(names.index(list(was)[place - 1]) + 1 if place else 0, name)
    for name in names:
        yield _slot((*path[:-1], f"{path[-1]}[]"), was, now, name, name)
