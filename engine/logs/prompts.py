"""Holds a run's prompts so that what one repeats of another takes no more room.

Each prompt of a conversation begins as an earlier one did, so the prompts form a prefix tree. A
node is one item and the number of the node before it, and one number stands for a whole sequence.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import orjson

from engine.messages import StoredMessage

# An item is a whole message, a piece of text, or `[role, separator, node]`: a message whose text
# is the pieces that end at that node. With no role, those pieces are the whole message as JSON.
Item = StoredMessage | str | list[Any]
Node = tuple[int, Item]

_START = 0
# These roles read the whole conversation in one message.
_READERS = ("simulator", "judge")
_SHORT_TEXT = 500
# A judge's tags hold a mark that differs in every call, while the text between the marks repeats.
_FENCE_MARK = re.compile(r"<\w+-([0-9a-f]{12})>")


def between_marks(message: StoredMessage) -> tuple[str, list[str]] | None:
    """Return the mark of a judge's message, and the message as JSON, split at each mark."""
    written = orjson.dumps(message).decode()
    fence = _FENCE_MARK.search(written)
    return (fence[1], written.split(fence[1])) if fence else None


class PromptTree:
    def __init__(self, nodes: Iterable[Node] = ()) -> None:
        self.nodes = list(nodes)
        """The nodes, numbered from 1. They are only ever added to."""
        # Most nodes directly follow their parent, so only the others need to be listed.
        self._branches: defaultdict[int, list[int]] = defaultdict(list)
        for number, (parent, _) in enumerate(self.nodes, 1):
            if parent != number - 1:
                self._branches[parent].append(number)

    @classmethod
    def starting_with(cls, *sequences: Sequence[Item], more: Iterable[Node] = ()) -> "PromptTree":
        """Make a tree whose first nodes are these sequences, each from the root, and `more`."""
        nodes: list[Node] = []
        for items in sequences:
            for place, item in enumerate(items):
                nodes.append((len(nodes) if place else _START, item))
        return cls([*nodes, *more])

    def add(self, role: str, messages: Iterable[StoredMessage]) -> "LoggedMessages":
        """Add a call's messages.

        The system message is held apart, because it can change while the rest of the conversation
        stays the same.
        """
        given = list(messages)
        first = 1 if given and given[0].get("role") == "system" else 0
        rest = map(self._in_pieces, given[first:]) if role in _READERS else given[first:]
        return LoggedMessages(self, [self._walk(given[:first]), self._walk(rest)])

    def messages(self, node: int) -> list[StoredMessage]:
        return [item if isinstance(item, dict) else self._joined(*item) for item in self._to(node)]

    def _walk(self, items: Iterable[Item]) -> int:
        """Return the node at which these items end, adding those that the tree lacks."""
        node, rest = _START, iter(items)
        for item in rest:
            # Node `node + 1` is at index `node`, and it is the likeliest child.
            if node < len(self.nodes) and self.nodes[node] == (node, item):
                node += 1
                continue
            for child in reversed(self._branches.get(node, ())):
                if self.nodes[child - 1][1] == item:
                    node = child
                    break
            else:
                return self._add_branch(node, [item, *rest])
        return node

    def _add_branch(self, parent: int, items: list[Item]) -> int:
        first = len(self.nodes) + 1
        self.nodes += zip([parent, *range(first, first + len(items) - 1)], items, strict=True)
        if parent != first - 1:
            self._branches[parent].append(first)
        return len(self.nodes)

    def _to(self, node: int) -> list[Any]:
        items = []
        while node != _START:
            node, item = self.nodes[node - 1]
            items.append(item)
        return items[::-1]

    def _in_pieces(self, message: StoredMessage) -> Item:
        text = message.get("content")
        if isinstance(text, str) and len(text) < _SHORT_TEXT:
            return message
        if marked := between_marks(message):
            return [None, marked[0], self._walk(marked[1])]
        if list(message) != ["role", "content"] or not isinstance(text, str):
            return message
        return [message["role"], "\n", self._walk(text.split("\n"))]

    def _joined(self, role: str | None, separator: str, node: int) -> StoredMessage:
        text = separator.join(self._to(node))
        return {"role": role, "content": text} if role else orjson.loads(text)


class LoggedMessages(Sequence[StoredMessage]):
    """One call's messages, put together when they are read. Do not change them."""

    def __init__(self, tree: PromptTree, ends: list[int]) -> None:
        self._tree = tree
        self.ends = ends

    def __iter__(self) -> Iterator[StoredMessage]:
        for end in self.ends:
            yield from self._tree.messages(end)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __getitem__(self, place: Any) -> Any:
        return [*iter(self)][place]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | LoggedMessages) and [*self] == [*other]

    def __repr__(self) -> str:
        return repr([*self])
