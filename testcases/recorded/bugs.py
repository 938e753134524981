"""Sees to it that the case for a conversation that went wrong fails on its bug."""

import re
from contextlib import suppress
from typing import Any

from engine.comparison.matchers import escaped
from engine.errors import Invalid, RunError
from engine.grading.expectations.results import expected_results
from engine.grading.grade import expects_something
from engine.linting.names import Names
from engine.logs.run_log import RunLog
from engine.logs.steps import ToolCall
from engine.schema.case import Case
from engine.schema.spec import Spec
from engine.wording import listing
from testcases.recorded.facts import Facts
from testcases.recorded.recording import Recording

NOT_AGAIN = "not the same calls again"
PASSES_ON_THE_BUG = (
    "The recorded conversation meets these expectations, so the case would pass on the bug. "
    "State what should have been different."
)
_WHAT_IS_FORBIDDEN = (
    "The case fails if the assistant calls {} with the same values again, and passes on anything "
    "else. To require the right call, or if the fault lies elsewhere, state it in expect."
)
_NOTHING_ACTED = "The assistant called no tool that has an effect, so there is no call to forbid."
_LOOKUPS = frozenset(
    {"get", "lookup", "look", "find", "search", "list", "read", "fetch", "retrieve", "query"}
)
_JOINS = frozenset({"and", "or", "then"})
_NAME_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


def acts(names: Names, call: ToolCall) -> bool:
    """Say whether a call has an effect.

    A tool is external unless a Spec says otherwise, and few do, so a name such as `get_order` or
    `order_lookup` counts too.
    """
    words = [word.lower() for word in _NAME_WORD.findall(call.tool)] or [""]
    looks_up = words[0] in _LOOKUPS or words[-1] in ("lookup", "search")
    return names.is_external(call.tool) and not (looks_up and _JOINS.isdisjoint(words))


def forbidden_calls(spec: Spec, recording: Recording) -> list[dict[str, Any]]:
    """Return a check that fails if the calls with effects are all made again, or note why none can.

    Nobody said which of them was wrong, so a fix to any one of them passes.
    """
    names, facts = Names(spec), Facts(spec, recording, invented_too=True)
    steps = (step for turn in recording.played for step in turn.steps)
    calls = [s for s in steps if isinstance(s, ToolCall) and acts(names, s)]
    calls = [call for call in calls if call.status != "declined"]
    tools = list(dict.fromkeys(call.tool for call in calls))
    lacking = [tool for tool in tools if any(names.check_tool(tool))]
    if lacking or not calls:
        why = f"The draft has no tool {listing(lacking, 'or')}, so add that to the Spec's tools."
        recording.why_nothing_is_forbidden = why if lacking else _NOTHING_ACTED
        recording.warnings.append(recording.why_nothing_is_forbidden)
        return []
    schemas = {tool.id: tool.parameters for tool in spec.tools}
    sequence = []
    for call in calls:
        values = escaped(facts.of(call.arguments, schemas.get(call.tool)))
        # The schema refuses the others, so they would be taken for mistakes in the case.
        args = {k: v for k, v in values.items() if not any(names.check_tool(call.tool, [{k: v}]))}
        sequence.append({"tool": call.tool, "args": args})
    recording.warnings.append(_WHAT_IS_FORBIDDEN.format(listing(tools)))
    return [{"type": "tool_sequence", "name": NOT_AGAIN, "negate": True, "value": sequence}]


def require_checks(case: Case, recording: Recording) -> None:
    if not case.evaluations and not expects_something(case.model_copy(update={"approve": {}})):
        message = "State what should have happened, in expect or evaluations."
        why = recording.why_nothing_is_forbidden
        raise Invalid.at("expect", f"{why} {message}".strip(), "required")


def passes_on_the_bug(spec: Spec, case: Case, recording: Recording) -> bool:
    """Say whether the recording meets all that the case checks. Evaluations are not tried."""
    if case.evaluations or recording.turns[-1].final_action is None:
        return False
    log = RunLog(turns=recording.turns, variables=case.variables, ending="completed")
    with suppress(RunError):
        results = expected_results(log, spec, case)
        return bool(results) and all(each.outcome == "passed" for each in results)
    return False
