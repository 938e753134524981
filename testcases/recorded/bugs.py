"""Sees to it that the case for a conversation that went wrong fails on its bug."""

import asyncio
import re
from contextlib import suppress
from typing import Any, cast

from engine.errors import Invalid, RunError
from engine.grading.checks.base import Check, Subject
from engine.grading.checks.replies import LocalCheck
from engine.grading.checks.running import REDACTED, decide, unchecked
from engine.grading.checks.tool_sequence import ToolSequence
from engine.grading.expectations.results import expected_results
from engine.grading.grade import expects_something
from engine.linting.names import Names
from engine.logs.run_log import EvaluationResult, RunLog
from engine.logs.steps import ToolCall
from engine.play.tools.stubs import answer_from_stubs
from engine.schema.case import Case
from engine.schema.content import text_of
from engine.schema.spec import Spec
from engine.traces.tool_steps import NO_RESULT
from engine.wording import listing
from testcases.recorded.recording import Recording

NOT_AGAIN = "not this call again"
PASSES_ON_THE_BUG = (
    "The recorded conversation meets these expectations, so the case would pass on the bug. "
    "State what should have been different."
)
_WHAT_IS_FORBIDDEN = (
    "The case fails if the assistant calls {} at all. If a call was due and only its values were "
    "wrong, or if the fault lies elsewhere, state what is right in expect."
)
_ALL_WITHHELD = (
    "A guard withheld all that the user said, so the case would pass without meeting the bug. "
    "Give it the message, with made-up values."
)
_LACKS_RESULTS = (
    "The recording holds no result of {}, so the case could pass without reaching the bug. Give "
    "the result in the case's stubs, or in the draft's stub_rules."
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
    """Return a ban on each tool that had an effect, or note why there can be none.

    Nobody said which call or which value was wrong, so any narrower ban could pass on the bug.
    """
    names = Names(spec)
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
    recording.warnings.append(_WHAT_IS_FORBIDDEN.format(listing(tools, "or")))
    ban = {"type": "tool_sequence", "name": NOT_AGAIN, "negate": True}
    return [ban | {"value": [tool]} for tool in tools]


def require_checks(spec: Spec, case: Case, recording: Recording) -> None:
    """Refuse a case that checks nothing, or lacks what led to the bug."""
    if not case.evaluations and not expects_something(case.model_copy(update={"approve": {}})):
        message = "State what should have happened, in expect or evaluations."
        why = recording.why_nothing_is_forbidden
        raise Invalid.at("expect", f"{why} {message}".strip(), "required")
    said = {text_of(each.said) for each in case.script if each.role == "user"}
    if recording.is_from_outside and set("\n".join(said).splitlines()) == {REDACTED}:
        raise Invalid.at("transcript" if case.transcript else "content", _ALL_WITHHELD)
    if recording.is_from_outside and (lacking := _lacking_results(spec, case, recording)):
        raise Invalid.at("stubs", _LACKS_RESULTS.format(listing(lacking)), "required")


def _lacking_results(spec: Spec, case: Case, recording: Recording) -> list[str]:
    """List the tools whose results the assistant went on from, and which a test cannot give."""
    if spec.sandbox or not spec.target.takes_stubs:
        return []
    names, checked = Names(spec), _checked_tools(case)
    answered = {*spec.built_in_tools, *(tool.id for tool in spec.tools if tool.is_live_in_tests)}
    calls = [s for turn in recording.played for s in turn.steps if isinstance(s, ToolCall)]
    has_replied = recording.turns[-1].final_action is not None
    lacking = []
    for call in calls:
        has_effect = acts(names, call)
        if has_effect and call.tool in checked:
            break
        went_on = call is not calls[-1] or (has_replied and not has_effect)
        is_unheard = call.status == "waiting" or call.warning == NO_RESULT
        is_needed = went_on and is_unheard and not any(names.check_tool(call.tool))
        if is_needed and not answer_from_stubs(call.model_copy(), spec, case, {}):
            lacking.append(call.tool)
    return sorted(set(lacking) - answered)


def _checked_tools(case: Case) -> set[str]:
    keys = [*case.expect, *(key for message in case.script for key in message.expect)]
    sequences = (check for check in case.evaluations if isinstance(check, ToolSequence))
    return {
        *(key.removeprefix("tool:") for key in keys if key.startswith("tool:")),
        *(call.tool for check in sequences for call in check.wanted),
    }


def passes_on_the_bug(spec: Spec, case: Case, recording: Recording) -> bool:
    """Say whether the recording is known to meet all that the case checks."""
    if recording.turns[-1].final_action is None or not all(map(_can_try, case.evaluations)):
        return False
    log = RunLog(turns=recording.turns, variables=case.variables, ending="completed")
    with suppress(RunError):
        results = expected_results(log, spec, case)
        if case.evaluations:
            results += asyncio.run(_tried(log, spec, case))
        return bool(results) and all(each.outcome == "passed" for each in results)
    return False


def _can_try(check: Check) -> bool:
    """Say whether a check reads only the replies or the tool calls, which every recording has."""
    if isinstance(check, LocalCheck):
        return check.applies_to != "first_response"
    return isinstance(check, ToolSequence)


async def _tried(log: RunLog, spec: Spec, case: Case) -> list[EvaluationResult]:
    replies = [turn.reply for turn in log.played if turn.reply is not None]
    # These checks ask no model and no server, so they need no services.
    subject = Subject(log, replies, spec, cast(Any, None), is_test=True)
    results = [unchecked(check, subject) for check in case.evaluations]
    for check, result in zip(case.evaluations, results, strict=True):
        await decide(check, subject, result)
    return results
