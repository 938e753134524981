"""Lays what was typed over the stored data, and puts each problem beside its control."""

from collections.abc import Iterable, Sequence
from typing import Any
from uuid import uuid4

from django.http import QueryDict
from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from dashboard.nested.groups import Group, Rows
from dashboard.nested.node import ABSENT, FormState, Node
from engine.errors import Invalid, Problem


class NestedForm:
    def __init__(
        self, nodes: Sequence[Node], stored: dict[str, Any], posted: QueryDict | None = None
    ) -> None:
        self._root, self._stored = Group(nodes=nodes, join=dict), stored
        self._state = FormState(dict(self._root.fill("", stored)))
        self.is_bound = posted is not None
        self.problems: list[str] = []
        """These problems belong to no control."""
        if posted is not None:
            self._state.type({name: ",".join(texts) for name, texts in posted.lists()})

    def add_row(self, rows: Rows, value: Any) -> None:
        """Add a row as if the user had typed it."""
        key = f"new{uuid4().hex[:8]}"
        listed = {rows.key: f"{self._state.texts[rows.key]},{key}"}
        self._state.type(listed | dict(rows.row.fill(f"{rows.key}.{key}", value)))

    def refuse(self, control: str, message: str) -> None:
        """Show this beside the control, and have `read` raise."""
        self._state.refuse(control, message)

    def read(self) -> dict[str, Any]:
        """Return the stored data with the edits made. Pass an `Invalid` from this to `show`."""
        data = self._root.take(self._state, "", "", self._stored)
        if self._state.errors:
            raise Invalid([])
        return {} if data is ABSENT else dict(data)

    def show(self, invalid: Invalid, *, under: str = "") -> None:
        """Show each problem in the form, after taking the prefix `under` off its path."""
        self.problems += map(str, self.place(invalid.problems, under=under))

    def place(self, problems: Iterable[Problem], *, under: str = "") -> list[Problem]:
        """Put each problem beside the control that best matches its path, and return the rest."""
        rest = []
        for problem in problems:
            path = problem.field.removeprefix(f"{under}.").split(".")
            for length in range(len(path), 0, -1):
                if name := self._state.places.get(".".join(path[:length])):
                    within = Problem(".".join(path[length:]), problem.message)
                    self._state.refuse(name, str(within))
                    break
            else:
                rest.append(problem)
        return rest

    def control_at(self, path: str) -> str | None:
        """Name the control that best matches this dotted path. Call `read` first."""
        steps = path.split(".")
        heads = (".".join(steps[:length]) for length in range(len(steps), 0, -1))
        return next(filter(None, map(self._state.places.get, heads)), None)

    def __str__(self) -> SafeString:
        body = self._root.draw(self._state, "")
        return render_to_string("nested/form.html", {"problems": self.problems, "body": body})
