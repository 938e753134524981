"""Builds values from libyaml's events. Its own composer recurses in C, and crashes when deep."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import yaml
from yaml import (
    AliasEvent,
    DocumentStartEvent,
    MappingEndEvent,
    MappingStartEvent,
    ScalarEvent,
    SequenceEndEvent,
    SequenceStartEvent,
)

from engine import limits
from engine.errors import Invalid
from engine.formats.yaml_text.scalars import meaning_of
from engine.wording import quote

_STANDARD = "tag:yaml.org,2002:"
_TEXT_TAGS = ("!", f"{_STANDARD}str")
_TAGS = {*_TEXT_TAGS, *(_STANDARD + tag for tag in ("int", "float", "bool", "null", "map", "seq"))}
# What each value adds to the expanded size, besides its characters.
_NODE_SIZE = 16


def read_yaml(text: str, *, longest_list: int | None = None) -> Any:
    """One document as plain data, or `Invalid` with the line. Keys are always text.

    A number whose spelling would be lost has a `.spelling`. Parse such data into a model before
    serialising it: orjson takes no subclass of float.
    """
    try:
        return _Reader(text, longest_list).document()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        start = error.context_mark.line + 1 if error.context_mark else line
        context = f", {error.context} from line {start}" if start != line else ""
        message = f"This is not valid YAML: {error.problem}{context}.{_unseen_cause(text, line)}"
        raise _refusal(line, message) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise _refusal(line, "YAML allows no control characters. Remove it.") from None


def _unseen_cause(text: str, line: int) -> str:
    """What looks like a space in an editor, on the line that was refused or the one above."""
    lines = text.split("\n", line)[max(0, line - 2) : line]
    if any(each.lstrip(" ").startswith("\t") for each in lines):
        return " Indent with spaces, not tabs."
    if any(":\xa0" in each or each.lstrip(" -").startswith("\xa0") for each in lines):
        return " Replace the no-break space, on this line or the one above, with a plain one."
    return ""


def _refusal(line: int, message: str) -> Invalid:
    return Invalid.at("", f"Line {line}: {message}", "invalid_yaml")


def _at(event: Any, message: str) -> Invalid:
    return _refusal(event.start_mark.line + 1, message)


class _Anchored(NamedTuple):
    value: Any
    size: int
    height: int


class _Reader:
    def __init__(self, text: str, longest_list: int | None) -> None:
        self._longest_list = longest_list
        self._next: Any = yaml.CBaseLoader(text).get_event
        self._anchors: dict[str, _Anchored] = {}
        self._size = 0
        self._deepest = 0
        self._repeated = 0
        self._may_repeat = min(limits.IMPORT_BYTES, limits.YAML_ALIAS_BYTES + 100 * len(text))

    def document(self) -> Any:
        value = None
        while (event := self._next()) is not None:
            if type(event) is DocumentStartEvent:
                found = self._node(self._next(), 0)
                if found is not None and value is not None:
                    raise _at(event, 'A second document begins here. Remove the "---".')
                value = value if found is None else found
        return _unshared(value) if self._repeated else value

    def _node(self, event: Any, depth: int) -> Any:
        if type(event) is AliasEvent:
            return self._alias(event, depth)
        if event.tag is not None and event.tag not in _TAGS:
            raise _at(event, f"The tag {quote(event.tag)} is not supported. Put text in quotes.")
        if event.anchor is None:
            return self._value(event, depth)
        size, deepest, self._deepest = self._size, self._deepest, depth
        value = self._value(event, depth)
        self._anchors[event.anchor] = _Anchored(value, self._size - size, self._deepest - depth)
        self._deepest = max(deepest, self._deepest)
        return value

    def _value(self, event: Any, depth: int) -> Any:
        if type(event) is ScalarEvent:
            self._size += _NODE_SIZE + len(event.value)
            is_text = event.style if event.tag is None else event.tag in _TEXT_TAGS
            return event.value if is_text else meaning_of(event.value)
        self._size += _NODE_SIZE
        self._reach(event, depth + 1)
        if type(event) is MappingStartEvent:
            return self._mapping(depth + 1)
        items: list[Any] = []
        while type(item := self._next()) is not SequenceEndEvent:
            if len(items) == self._longest_list:
                raise _at(event, f"A list may have at most {len(items):,} items.")
            items.append(self._node(item, depth + 1))
        return items

    def _mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] | None = None
        while type(event := self._next()) is not MappingEndEvent:
            key = self._key(event, depth)
            merges = key == "<<" and type(event) is ScalarEvent and not event.style
            if (merged is not None) if merges else (key in own):
                raise _at(event, f"The key {quote(key)} is repeated. Remove one of the two.")
            if merges:
                merged = _merged(event, self._node(self._next(), depth))
            else:
                own[key] = self._node(self._next(), depth)
        return {**merged, **own} if merged else own

    def _key(self, event: Any, depth: int) -> str:
        if type(event) is ScalarEvent and event.anchor is None and event.tag is None:
            self._size += len(event.value)
            return str(event.value)
        key = self._node(event, depth)
        if not isinstance(key, str):
            raise _at(event, "A key must be text. Put a value that starts with {{ in quotes.")
        return key

    def _alias(self, event: Any, depth: int) -> Any:
        if (anchored := self._anchors.get(event.anchor)) is None:
            problem = f"No anchor {quote(event.anchor)} is defined above."
            raise _at(event, f"{problem} Put text that starts with * in quotes.")
        self._size += anchored.size
        self._repeated += anchored.size
        if self._repeated > self._may_repeat:
            raise _at(event, f"Aliases repeat more than {self._may_repeat // limits.MB} MB.")
        self._reach(event, depth + anchored.height)
        return anchored.value

    def _reach(self, event: Any, depth: int) -> None:
        if depth > self._deepest:
            self._deepest = depth
            if depth > limits.NESTING:
                raise _at(event, f"Nested more than {limits.NESTING} levels deep.")


def _merged(event: Any, sources: Any) -> dict[str, Any]:
    """Of several, the first wins."""
    merged: dict[str, Any] = {}
    for source in reversed(sources) if isinstance(sources, list) else [sources]:
        if not isinstance(source, dict):
            raise _at(event, "<< merges a mapping, or a list of mappings.")
        merged.update(source)
    return merged


def _unshared(value: Any) -> Any:
    """A copy in which a change to one alias's value leaves the others alone."""
    if isinstance(value, dict):
        return {key: _unshared(item) for key, item in value.items()}
    return [_unshared(item) for item in value] if isinstance(value, list) else value


def lines_of(text: str, paths: Iterable[str]) -> dict[str, int]:
    """The line of each dotted path, such as `tests.3.expect`, in a text that `read_yaml` took.

    A path that is not written there gets the line of its nearest parent that is.
    """
    parents = {path: _with_parents(path) for path in paths}
    wanted = {parent for each in parents.values() for parent in each}
    lines = {"": 1}
    next_event: Any = yaml.CBaseLoader(text).get_event

    def visit(event: Any, path: str | None) -> None:
        """`path` is None below a place that nobody asked about."""
        if type(event) not in (MappingStartEvent, SequenceStartEvent):
            return
        index = 0
        while type(child := next_event()) not in (MappingEndEvent, SequenceEndEvent):
            is_key = type(event) is MappingStartEvent
            name = getattr(child, "value", "*") if is_key else str(index)
            place = f"{path}.{name}" if path else name
            asked = path is not None and place in wanted
            if asked:
                lines.setdefault(place, child.start_mark.line + 1)
            visit(next_event() if is_key else child, place if asked else None)
            index += 1

    while (event := next_event()) is not None:
        visit(event, "")
    return {path: next(lines[p] for p in each if p in lines) for path, each in parents.items()}


def _with_parents(path: str) -> list[str]:
    parts = path.split(".")
    return [".".join(parts[:length]) for length in range(len(parts), -1, -1)]
