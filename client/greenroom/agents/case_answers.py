"""Answers an agent's requests for approval or input from the case, and keeps the report of them."""

import re
from collections.abc import Sequence
from typing import Any

from greenroom.agents.json_values import as_text, to_json
from greenroom.agents.tools import Tools

DECLINED = "The user declined this call, so it was not made."


class CaseAnswers:
    """Holds the case's `approve` and `inputs` for one turn. None always means no answer."""

    def __init__(self, approve: dict[str, bool], inputs: dict[str, str], tools: Tools) -> None:
        self.approve, self.inputs, self._tools = approve, inputs, tools
        self.requests: list[dict[str, Any]] = []
        """These are the requests in order, each with the number of calls that came before it."""

    def decide(self, calls: Sequence[tuple[str, Any]]) -> list[bool] | None:
        """Answer the calls of one pause, given by tool and arguments, if the case names all."""
        is_answered = bool(calls) and all(tool in self.approve for tool, _ in calls)
        for tool, arguments in calls:
            approved = self.approve[tool] if is_answered else None
            self._report(type="approval", tool=tool, arguments=arguments, approved=approved)
        return [self.approve[tool] for tool, _ in calls] if is_answered else None

    def provide(self, askers: Sequence[str], question: Any, *, or_only: bool = False) -> Any:
        """Return the input named after the asker, or else the inputs that the question names.

        One input is returned as its text, and several as a dict. With `or_only`, a case's only
        input also answers the turn's first question.
        """
        names = [name for name in askers if name in self.inputs][:1]
        names = names or [name for name in self.inputs if mentions(question, name)]
        if not names and or_only and len(self.inputs) == 1 and not self.requests:
            names = list(self.inputs)
        if not names:
            return None
        values = {name: self.inputs[name] for name in names}
        self._report(type="form", values=values)
        return values if len(names) > 1 else values[names[0]]

    def _report(self, **request: Any) -> None:
        self.requests.append(to_json(request) | {"after_calls": len(self._tools.calls)})


def mentions(question: Any, name: str) -> bool:
    """Say whether a text or a structured value holds the name as a whole word."""
    pattern = rf"(?<!\w){re.escape(name)}(?!\w)"
    return re.search(pattern, as_text(question) or "", re.IGNORECASE) is not None
