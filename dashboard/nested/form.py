"""The form itself: stored data, what was typed over it, and where each problem belongs."""

from collections.abc import Iterable, Sequence
from typing import Any
from uuid import uuid4

from django.http import QueryDict
from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from dashboard.nested.groups import Group, Rows
from dashboard.nested.node import ABSENT, Node, Sheet
from engine.errors import Invalid, Problem


class NestedForm:
    def __init__(
        self, nodes: Sequence[Node], stored: dict[str, Any], posted: QueryDict | None = None
    ) -> None:
        self._root, self._stored = Group(nodes=nodes, join=dict), stored
        self._sheet = Sheet(dict(self._root.fill("", stored)))
        self.is_bound = posted is not None
        self.problems: list[str] = []
        """Those that belong to no control."""
        if posted is not None:
            self._sheet.type({name: ",".join(texts) for name, texts in posted.lists()})

    def add_row(self, rows: Rows, value: Any) -> None:
        """As if the user had typed it."""
        key = f"new{uuid4().hex[:8]}"
        listed = {rows.key: f"{self._sheet.texts[rows.key]},{key}"}
        self._sheet.type(listed | dict(rows.row.fill(f"{rows.key}.{key}", value)))

    def refuse(self, control: str, message: str) -> None:
        """Show this beside the control, and have `read` raise."""
        self._sheet.refuse(control, message)

    def read(self) -> dict[str, Any]:
        """The stored data with the changes made. If it raises `Invalid`, pass that to `show`."""
        data = self._root.take(self._sheet, "", "", self._stored)
        if self._sheet.errors:
            raise Invalid([])
        return {} if data is ABSENT else dict(data)

    def show(self, invalid: Invalid, *, under: str = "") -> None:
        """`under` is a prefix to take off the paths."""
        self.problems += map(str, self.place(invalid.problems, under=under))

    def place(self, problems: Iterable[Problem], *, under: str = "") -> list[Problem]:
        """Put each beside the control with the longest part of its path, and return the rest."""
        rest = []
        for problem in problems:
            path = problem.field.removeprefix(f"{under}.").split(".")
            for length in range(len(path), 0, -1):
                if name := self._sheet.places.get(".".join(path[:length])):
                    within = Problem(".".join(path[length:]), problem.message)
                    self._sheet.refuse(name, str(within))
                    break
            else:
                rest.append(problem)
        return rest

    def control_at(self, path: str) -> str | None:
        """The control with the longest part of this dotted path. It is known after `read`."""
        steps = path.split(".")
        heads = (".".join(steps[:length]) for length in range(len(steps), 0, -1))
        return next(filter(None, map(self._sheet.places.get, heads)), None)

    def __str__(self) -> SafeString:
        body = self._root.draw(self._sheet, "")
        return render_to_string("nested/form.html", {"problems": self.problems, "body": body})
