"""Changes a YAML text only where its data must change, so comments and layout stay."""

import re
from collections.abc import Iterator
from typing import Any

from greenroom.yaml_text.pairing import pair_up, same
from greenroom.yaml_text.reading import Node, YamlError, parse
from greenroom.yaml_text.writing import dump

# Editing an anchored value changes its aliases too. The next pass writes those out.
_PASSES = 8
_DASH = re.compile(r" *- +")
_ANCHOR = re.compile(r"&([\w-]+)")

_Edit = tuple[int, int, str]


def edited(text: str, wanted: Any) -> str | None:
    """Edit the text so that it parses as `wanted`. Return None if no edit in place does that."""
    for _ in range(_PASSES):
        try:
            root = parse(text)
        except YamlError:
            break
        if same(root.value, wanted):
            return text
        editor = _Editor(text if text.endswith("\n") else f"{text}\n")
        if not editor.can_enter(root, wanted):
            break
        edits = list(editor.edits(root, wanted))
        lost = {name for start, end, _ in edits for name in _ANCHOR.findall(text[start:end])}
        text = editor.apply(list(editor.spelled_out(root, lost)) or edits)
    return None


class _Editor:
    def __init__(self, text: str) -> None:
        self._text = text

    def apply(self, edits: list[_Edit]) -> str:
        pieces, done = [], 0
        for start, end, new in sorted(edits, key=lambda edit: edit[0]):
            pieces += [self._text[done:start], new]
            done = max(done, end)
        return "".join([*pieces, self._text[done:]])

    def spelled_out(self, node: Node, anchors: set[str]) -> Iterator[_Edit]:
        """Replace the aliases of these anchors with their values."""
        if self._text.startswith("*", node.start) and not node.children:
            if self._text[node.start + 1 : node.end] in anchors:
                yield node.start, node.end, dump([node.value], flow=True)[1:-1]
        elif anchors:
            for child in node.children:
                yield from self.spelled_out(child, anchors)

    def can_enter(self, node: Node, wanted: Any) -> bool:
        """Tell whether the node's entries can be edited one by one, as whole lines."""
        if node.flow or not node.children or not wanted or type(wanted) is not type(node.value):
            return False
        if isinstance(wanted, list):
            return all(self._dash(item) is not None for item in node.children)
        written = {key.value for key in node.keys} - {"<<"}
        merged_in = node.value.keys() - written
        return merged_in <= wanted.keys() and not written.isdisjoint(wanted)

    def edits(self, node: Node, wanted: Any) -> Iterator[_Edit]:
        return self._of_list(node, wanted) if not node.keys else self._of_mapping(node, wanted)

    def _of_mapping(self, node: Node, wanted: dict[str, Any]) -> Iterator[_Edit]:
        kept = [key for key in node.keys if key.value in wanted or key.value == "<<"]
        for key, child in zip(node.keys, node.children, strict=True):
            if key.value in wanted:
                yield from self._change(key.start, child, wanted[key.value], key.value)
            elif key.value != "<<" and self._before(key.start).strip():
                yield key.start, kept[0].start, ""  # It shares its line with a list's dash.
            elif key.value != "<<":
                yield self._removal(key.start, child)
        written = {key.value for key in node.keys}
        added = {
            name: value
            for name, value in wanted.items()
            if name not in written and not (name in node.value and same(node.value[name], value))
        }
        if added:
            yield self._insertion(self._next_line(node.end), node.keys[0].start, added)

    def _of_list(self, node: Node, wanted: list[Any]) -> Iterator[_Edit]:
        dashes = [self._dash(item) or 0 for item in node.children]
        position, passed = self._line_start(dashes[0]), 0
        for value, place in zip(wanted, pair_up(node.value, wanted), strict=True):
            if place is None or place < passed:
                yield self._insertion(position, dashes[0], [value])
                continue
            for dropped in range(passed, place):
                yield self._removal(dashes[dropped], node.children[dropped])
            yield from self._change(dashes[place], node.children[place], value, None)
            position, passed = self._next_line(node.children[place].end), place + 1
        for dropped in range(passed, len(dashes)):
            yield self._removal(dashes[dropped], node.children[dropped])

    def _change(self, start: int, node: Node, value: Any, key: str | None) -> Iterator[_Edit]:
        """Change one entry. `start` is the position of its key or its dash."""
        if same(node.value, value):
            return
        if self.can_enter(node, value):
            yield from self.edits(node, value)
        elif node.flow and node.children and isinstance(value, dict | list):
            yield node.start, node.end, dump(value, flow=True)
        else:
            end = self._next_line(node.end)
            remark = self._text[node.end : end].rstrip()
            entry = self._indented([value] if key is None else {key: value}, start)
            first, _, others = entry.lstrip(" ").partition("\n")
            yield start, end, f"{first}{remark}\n{others}"

    def _insertion(self, position: int, like: int, entries: Any) -> _Edit:
        return position, position, self._indented(entries, like)

    def _removal(self, start: int, node: Node) -> _Edit:
        return self._line_start(start), self._next_line(node.end), ""

    def _indented(self, entries: Any, like: int) -> str:
        margin = " " * len(self._before(like))
        return "".join(f"{line and margin + line}\n" for line in dump(entries).split("\n"))

    def _dash(self, item: Node) -> int | None:
        before = self._before(item.start)
        return item.start - len(before.lstrip()) if _DASH.fullmatch(before) else None

    def _before(self, position: int) -> str:
        return self._text[self._line_start(position) : position]

    def _line_start(self, position: int) -> int:
        return self._text.rfind("\n", 0, position) + 1

    def _next_line(self, end: int) -> int:
        return self._text.index("\n", end - 1) + 1
