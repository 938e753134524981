"""Splits the change between two Specs into edits, and builds the Spec with any set of them."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any

from engine.experiments.prompt_parts import split_prompt
from engine.schema.spec import Spec

# These measure the assistant and are no part of it, so every variant has the newer Spec's.
MEASURING = ("judge", "simulator", "embeddings", "evaluations", "checks_revision")
_NAMED_BY = {("tools",): "id", ("knowledge",): "title"} | {
    ("guards", stage): "name" for stage in ("input", "output")
}
_KEYED = ("parameters", "variables", "stub_rules", "approvals", "inputs", "collections")

Path = tuple[str, ...]


@dataclass(frozen=True)
class Edit:
    part: str
    """This is a top-level key of the Spec."""
    before: Any
    after: Any
    """Each side is null where the thing does not exist."""
    name: str | None = None
    """This is the id, title or key of the entry that changed, if the part has several."""


@dataclass(frozen=True)
class _Slot:
    """Holds one sentence, entry or value, as each side has it."""

    path: Path
    old: Any
    new: Any
    edit: Edit | None


class SpecChange:
    def __init__(self, before: Spec, after: Spec) -> None:
        old, self._new = before.dump(), after.dump()
        self._old_prompt = before.prompt
        self._slots = list(_slots(old, self._new))
        self.edits = [slot.edit for slot in self._slots if slot.edit]

    def with_edits(self, made: Collection[int]) -> Spec:
        """Build the Spec in which only these edits are made. Raises `Invalid` if they clash."""
        data = {key: self._new[key] for key in MEASURING if key in self._new}
        number = -1
        for slot in self._slots:
            number += slot.edit is not None
            value = slot.old if slot.edit and number not in made else slot.new
            if value is not None:
                _put(data, slot.path, value)
        if not any(edit.part == "prompt" for n, edit in enumerate(self.edits) if n in made):
            data["prompt"] = self._old_prompt  # This keeps its white space too.
        return Spec.parse(data)


def _put(data: dict[str, Any], path: Path, value: Any) -> None:
    if path == ("prompt",):
        so_far = data.get("prompt", "")
        needs_space = so_far[-1:].isascii() and so_far[-1:].strip()
        data["prompt"] = so_far + (" " if needs_space and value[:1].strip() else "") + value
        return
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
    model = Edit(changed, old.get(changed), new.get(changed)) if changed else None
    yield _Slot((), sides[0], sides[1], model)
    for path, name in _NAMED_BY.items():
        lists = [side.get(path[0], {}) for side in (old, new)]
        lists = [each.get(path[-1], []) for each in lists] if path[1:] else lists
        yield from _entries(path, name, list(lists[0]), list(lists[1]))
    for part in _KEYED:
        was, now = old.get(part, {}), new.get(part, {})
        for key in now | was:
            edit = Edit(part, was.get(key), now.get(key), key)
            yield _Slot((part, key), edit.before, edit.after, edit if _differs(edit) else None)
    yield from _sentences(old.get("prompt"), new.get("prompt"))
    split = {*MEASURING, *whole, *_KEYED, "prompt", *(path[0] for path in _NAMED_BY)}
    for part in sorted((old.keys() | new.keys()) - split):
        edit = Edit(part, old.get(part), new.get(part))
        yield _Slot((part,), edit.before, edit.after, edit if _differs(edit) else None)


def _differs(edit: Edit) -> bool:
    return bool(edit.before != edit.after)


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
        edit = Edit(path[0], was.get(name), now.get(name), name)
        into = (*path[:-1], f"{path[-1]}[]")
        yield _Slot(into, edit.before, edit.after, edit if _differs(edit) else None)


def _sentences(old: str | None, new: str | None) -> Iterator[_Slot]:
    was, now = split_prompt(old or ""), split_prompt(new or "")
    texts = [[part.text for part in side] for side in (was, now)]
    if texts[0] == texts[1] or not (old and new):
        yield _Slot(("prompt",), old, new, Edit("prompt", old, new) if old != new else None)
        return
    for kind, a, b, c, d in SequenceMatcher(None, texts[0], texts[1]).get_opcodes():
        for before, after in zip_longest(was[a:b], now[c:d]):
            edit = Edit("prompt", before and before.text, after and after.text)
            sources = (before and before.source, after and after.source)
            yield _Slot(("prompt",), *sources, None if kind == "equal" else edit)
