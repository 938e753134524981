"""Merges concurrent edits, so that one person's save never silently undoes another's.

A form remembers what it was drawn from. Its changes are laid over whatever is stored by then, part
by part. A part is a top-level key, or one entry of a collection, such as a tool or a variable.
"""

from collections import Counter
from collections.abc import Collection, Hashable
from typing import Any
from uuid import UUID

from django.core import signing
from django.http import HttpRequest

from dashboard.access import PageRequest
from dashboard.editing.changes import changes
from engine.errors import Invalid
from engine.hashing import content_hash
from workspaces.audit import actors_since
from workspaces.ids import new_id

Data = dict[str, Any]
Path = tuple[Hashable, ...]

# Each key that holds a collection is merged entry by entry, down to this depth.
_DEPTHS = {"guards": 2, "stub_rules": 2} | dict.fromkeys(
    (
        *("tools", "knowledge", "evaluations", "variables", "parameters", "approvals", "inputs"),
        *("collections", "prices", "stubs", "approve", "expect"),
    ),
    1,
)
_SALT = "dashboard.based_on"
_NAME_KEYS = ("id", "title", "name")
_MISSING: Any = object()


class Clash(Exception):
    """Two people changed the same parts. `parts/clash.html` shows the other person's change."""

    def __init__(self, base: Data, theirs: Data, paths: list[Path]) -> None:
        self._paths = paths
        before, after = _only(base, paths), _only(theirs, paths)
        self.changes, self.mark = changes(before, after), content_hash(after)

    def is_part_of(self, before: Data, after: Data) -> bool:
        """Say whether the edit from `before` to `after` changed any of the parts that clash."""
        return bool(_only(before, self._paths) != _only(after, self._paths))


def merged(request: HttpRequest, base: Data, mine: Data, theirs: Data) -> Data:
    """Merge both edits, or raise `Clash` unless the request overwrites exactly that clash."""
    paths: list[Path] = []
    result = _merge_entries(base, mine, theirs, (), paths)
    if paths:
        clash = Clash(base, theirs, paths)
        if request.POST.get("overwrite") != clash.mark:
            raise clash
    return result


def drawn_from(request: HttpRequest, stored: Data) -> tuple[Data, str]:
    """Return the values that the form began with, and the signed `based_on` that carries them."""
    token = request.POST.get("based_on") or signing.dumps([stored, str(new_id())], salt=_SALT)
    return _unsigned(token)[0], token


def editors_since(request: PageRequest, *actions: str, **conditions: Any) -> str:
    """Name those whose audit events of these kinds are newer than the posted form.

    The events do not say which part each of them changed, so several names are joined by "or".
    """
    _, opened = _unsigned(request.POST.get("based_on", ""))
    names = actors_since(request.actor.workspace.id, UUID(opened), actions, **conditions)
    return " or ".join(names)


def _unsigned(token: str) -> Any:
    try:
        return signing.loads(token, salt=_SALT)
    except signing.BadSignature:
        raise Invalid.at("", "This form has expired. Load the page again.") from None


def _merge(base: Any, mine: Any, theirs: Any, path: Path, clashes: list[Path]) -> Any:
    """Merge one value. On a clash, add its path to `clashes` and return `mine`."""
    if mine in (base, theirs):
        return theirs
    if theirs == base:
        return mine
    kinds = {type(side) for side in (base, mine, theirs) if side is not _MISSING}
    if len(path) <= _DEPTHS.get(str(path[0]), 0) and kinds in ({dict}, {list}):
        sides = [_entries(side) for side in (base, mine, theirs)]
        if kinds == {dict}:
            return _merge_entries(sides[0], sides[1], sides[2], path, clashes)
        if _lists_fit(*sides):
            found = _merge_entries(sides[0], sides[1], sides[2], path, clashes)
            return [found[key] for key in _order(*sides) if key in found]
    clashes.append(path)
    return mine


def _merge_entries(
    base: dict[Any, Any],
    mine: dict[Any, Any],
    theirs: dict[Any, Any],
    path: Path,
    clashes: list[Path],
) -> dict[Any, Any]:
    found = {}
    for key in theirs | mine:
        old, own, other = (side.get(key, _MISSING) for side in (base, mine, theirs))
        if (value := _merge(old, own, other, (*path, key), clashes)) is not _MISSING:
            found[key] = value
    return found


def _entries(collection: Any) -> dict[Any, Any]:
    """Key a collection's entries. A list's are keyed by name, or else by their content."""
    if not isinstance(collection, list):
        return {} if collection is _MISSING else dict(collection)
    seen: Counter[str] = Counter()
    found = {}
    for entry in collection:
        name = next((entry[key] for key in _NAME_KEYS if entry.get(key)), None)
        name = name or content_hash(entry)
        seen[name] += 1
        found[name, seen[name]] = entry
    return found


def _lists_fit(base: Data, mine: Data, theirs: Data) -> bool:
    """Say whether the lists can be merged: not if both replaced one entry, or both reordered."""
    if base.keys() - mine.keys() - theirs.keys() and mine.keys() - base != theirs.keys() - base:
        return False
    old, own, other = (_in_common(side, base, mine, theirs) for side in (base, mine, theirs))
    return own in (old, other) or other == old


def _order(base: Data, mine: Data, theirs: Data) -> list[Any]:
    """Keeps the order of whoever changed it, with the other's entries before their successors."""
    i_reordered = _in_common(mine, base, theirs) != _in_common(base, mine, theirs)
    leading, other = (mine, theirs) if i_reordered else (theirs, mine)
    before: dict[Any, list[Any]] = {}
    waiting: list[Any] = []
    for key in other:
        if key in leading:
            before[key], waiting = waiting, []
        else:
            waiting.append(key)
    return [each for key in leading for each in (*before.get(key, ()), key)] + waiting


def _in_common(side: Data, *others: Data) -> list[Any]:
    return [key for key in side if all(key in other for other in others)]


def _only(value: Any, paths: Collection[Path]) -> Any:
    """Return only the parts of the value that lie on these paths."""
    if () in paths:
        return value
    wanted = {path[0] for path in paths}
    kept = {
        key: _only(entry, [path[1:] for path in paths if path[0] == key])
        for key, entry in _entries(value).items()
        if key in wanted
    }
    kept = {key: entry for key, entry in kept.items() if entry or (key,) in paths}
    return list(kept.values()) if isinstance(value, list) else kept
