"""Parses YAML into nodes that remember where they stand, for errors and for edits in place."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import yaml

from greenroom.yaml_text.scalars import value_of

_DEEPEST = 64
# The limit grows by 100 for each character, up to ten times this number.
_ALIASES_MAY_ADD = 5 * 2**20
_TAG = "tag:yaml.org,2002:"
_TEXT = {"!", _TAG + "str"}
_KNOWN_TAGS = {None, *_TEXT} | {_TAG + n for n in ("bool", "float", "int", "map", "null", "seq")}
# These are causes that libyaml's own messages do not name.
_CAUSES = {
    r"^ *\t": "Indent with spaces, not tabs.",
    "\xa0": "There is a no-break space here or just above. Type a plain one.",
    "^```": "Remove the lines of ``` around the text.",
    r"^\s*//": "A comment begins with #, not //.",
    r"""^[ -]*\w+: +[^\s"'{\[#].*: """: 'Put quotes around text that holds ": ".',
}


class YamlError(ValueError):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


@dataclass(slots=True)
class Node:
    value: Any
    """The node's value as plain data. Aliases share it, so it must not be changed."""
    line: int
    start: int
    end: int
    size: int = 16
    height: int = 0
    flow: bool = False
    keys: Sequence["Node"] = ()
    """A mapping's keys, as they are written."""
    children: Sequence["Node"] = ()
    """The values of those keys, or a list's items. An alias has none."""

    def line_of(self, path: str) -> int:
        """Return the line of a dotted path under this node, or of the longest part of it that
        exists.
        """
        step, _, rest = path.partition(".")
        if not self.keys and step.isdecimal() and int(step) < len(self.children):
            return self.children[int(step)].line_of(rest)
        # A key may hold dots itself, as `leads.email` does.
        for key, child in zip(self.keys, self.children, strict=False):
            if path == key.value:
                return key.line
            if path.startswith(f"{key.value}."):
                return child.line_of(path[len(key.value) + 1 :])
        return self.line


def parse(text: str) -> Node:
    try:
        return _Parser(text).root()
    except yaml.MarkedYAMLError as error:
        line, since = (m.line + 1 if m else 0 for m in (error.problem_mark, error.context_mark))
        origin = f" ({error.context} from line {since})" if since not in (0, line) else ""
        nearby = "\n".join(text.split("\n")[max(line - 2, 0) : line])
        hints = [hint for cause, hint in _CAUSES.items() if re.search(cause, nearby, re.MULTILINE)]
        message = " ".join([f"This is not valid YAML: {error.problem}{origin}.", *hints])
        raise YamlError(line or 1, message) from None
    except yaml.reader.ReaderError as error:
        before = text.partition(chr(int(error.character)))[0]
        raise YamlError(before.count("\n") + 1, "YAML allows no control characters.") from None


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._events: Any = yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        self._anchored: dict[str, Node] = {}
        self._allowance = min(_ALIASES_MAY_ADD + 100 * len(text), 10 * _ALIASES_MAY_ADD)

    def root(self) -> Node:
        root = Node(None, 1, 0, 0)
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                document = self._node(next(self._events), 0)
                if root.value is None:
                    root = document
                elif document.value is not None:
                    raise YamlError(document.line, 'This is a second document. Remove the "---".')
        return root

    def _node(self, event: Any, depth: int, *, is_key: bool = False) -> Node:
        node = Node(None, event.start_mark.line + 1, event.start_mark.index, event.end_mark.index)
        if isinstance(event, yaml.AliasEvent):
            return self._repeat(str(event.anchor), node, depth)
        if event.tag not in _KNOWN_TAGS:
            raise YamlError(node.line, f"Tags such as {event.tag} are not read. Quote the text.")
        if isinstance(event, yaml.ScalarEvent):
            is_text = event.tag in _TEXT if event.tag else is_key or event.style
            node.value = event.value if is_text else value_of(event.value)
            node.size += len(event.value)
            if event.style in ("|", ">") and not event.value.endswith("\n\n"):
                node.end = node.start + len(self._text[node.start : node.end].rstrip("\n"))
        else:
            self._fill(node, event, depth + 1)
        if event.anchor:
            self._anchored[event.anchor] = node
        return node

    def _repeat(self, anchor: str, place: Node, depth: int) -> Node:
        if anchor not in self._anchored:
            raise YamlError(place.line, f"No anchor &{anchor} is above. Quote text that begins *.")
        source = self._anchored[anchor]
        self._allowance -= source.size
        if self._allowance < 0:
            raise YamlError(place.line, "Aliases repeat too much text.")
        _check_depth(place, depth + source.height)
        return replace(place, value=source.value, size=source.size, height=source.height)

    def _fill(self, node: Node, opening: Any, depth: int) -> None:
        _check_depth(node, depth)
        is_mapping = isinstance(opening, yaml.MappingStartEvent)
        parts: list[Node] = []
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            parts.append(self._node(event, depth, is_key=is_mapping and len(parts) % 2 == 0))
        node.flow = bool(opening.flow_style)
        node.end = cast(Any, event.end_mark).index if node.flow else parts[-1].end
        node.size += sum(part.size for part in parts)
        node.height = 1 + max((part.height for part in parts), default=0)
        if is_mapping:
            node.keys, node.children = parts[::2], parts[1::2]
            node.value = self._fields(node)
        else:
            node.children, node.value = parts, [part.value for part in parts]

    def _fields(self, node: Node) -> dict[str, Any]:
        fields: dict[Any, Any] = {}  # The key None holds what `<<` merges.
        for key, child in zip(node.keys, node.children, strict=True):
            if not isinstance(key.value, str):
                raise YamlError(key.line, "A key must be text. Quote a value that begins {{.")
            name = None if self._text[key.start : key.end] == "<<" else key.value
            if name in fields:
                raise YamlError(key.line, f'The key "{key.value}" is repeated. Keep only one.')
            fields[name] = child.value
        sources = fields.pop(None, [])
        for source in sources if isinstance(sources, list) else [sources]:
            if not isinstance(source, dict):
                raise YamlError(node.line_of("<<"), "<< takes a mapping, or a list of mappings.")
            fields = source | fields
        return fields


def _check_depth(node: Node, depth: int) -> None:
    if depth > _DEEPEST:
        raise YamlError(node.line, f"Nested more than {_DEEPEST} levels deep.")
