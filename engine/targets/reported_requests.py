"""Logs the approvals and inputs that an attached agent asked for, as cards and forms."""

from collections import defaultdict
from typing import Any

from engine.logs.run_log import Turn
from engine.logs.steps import Card, Form, Step, ToolCall
from engine.messages import read_arguments


def log_reported_requests(turn: Turn, first_call: int, requests: list[dict[str, Any]]) -> None:
    """Place each request among the reported calls, which begin at the step `first_call`."""
    calls = turn.steps[first_call:]
    before: defaultdict[int, list[Step]] = defaultdict(list)
    for number, request in enumerate(requests):
        place = min(request.get("after_calls", 0), len(calls))
        before[place] += _steps(request, f"declined_{first_call}_{number}")
    del turn.steps[first_call:]
    for place, call in enumerate(calls):
        turn.steps += [*before[place], call]
    turn.steps += before[len(calls)]


def _steps(request: dict[str, Any], call_id: str) -> list[Step]:
    if request["type"] == "form":
        return [Form(inputs=list(request["values"]), values=request["values"], status="submitted")]
    tool, arguments = request["tool"], request.get("arguments") or {}
    arguments = read_arguments(arguments) if isinstance(arguments, str) else arguments
    card = Card(tool=tool, approver="user", arguments=arguments, approved=request.get("approved"))
    if card.approved is not False:
        return [card]
    error = "The user declined this call, so it was not made."
    call = ToolCall(id=call_id, tool=tool, arguments=arguments, status="declined", error=error)
    return [call, card]
