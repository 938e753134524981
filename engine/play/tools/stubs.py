"""Answers a tool call without making it."""

from collections.abc import Iterable, Iterator

from engine.comparison.matching import is_subset
from engine.logs.steps import ToolCall
from engine.schema.case import Case
from engine.schema.spec import Spec
from engine.schema.stubs import StubRule
from engine.wording import clip, show

DEFAULT_RESULT = {"ok": True, "simulated": True}


def answer_from_stubs(call: ToolCall, spec: Spec, case: Case | None, uses: dict[str, int]) -> bool:
    """Try the case's rules, its stubs and the Spec's rules, and return whether one answered."""
    if case is not None:
        if _answer_by_rule(call, case.stub_rules.get(call.tool, ()), "case", uses):
            return True
        if call.tool in case.stubs:
            call.mode, call.result = "stubbed", case.stubs[call.tool]
            uses[_key("stub", call.tool, 0)] = 1
            return True
    return _answer_by_rule(call, spec.stub_rules.get(call.tool, ()), "spec", uses)


def rules_left(spec: Spec, case: Case, uses: dict[str, int]) -> dict[str, list[StubRule]]:
    """List each tool's rules that come before the case's stubs, with the `times` they have left."""
    left: dict[str, list[StubRule]] = {}
    # A case's stub answers before the Spec's rules would.
    shared = {tool: rules for tool, rules in spec.stub_rules.items() if tool not in case.stubs}
    for owner, by_tool in (("case", case.stub_rules), ("spec", shared)):
        for tool, rules in by_tool.items():
            for index, rule in enumerate(rules):
                used = uses.get(_key(owner, tool, index), 0)
                if used != rule.times:
                    times = rule.times and rule.times - used
                    left.setdefault(tool, []).append(rule.model_copy(update={"times": times}))
    return left


def answer_by_default(call: ToolCall) -> None:
    call.mode, call.result = "stubbed", dict(DEFAULT_RESULT)


def no_stub_warning(tool: str) -> str:
    return f"{clip(tool)} had no stub for a call, so the model may invent data."


def stub_warnings(calls: Iterable[ToolCall], spec: Spec, case: Case) -> Iterator[str]:
    """Name the calls that lacked a stub, and the case's stubs that answered no call.

    The Spec's rules serve all cases, so they are missed only where their tool was called.
    """
    uses: dict[str, int] = {}
    # The default answer is all that a tool with an external effect needs, unless it has rules.
    exempt = {tool.id for tool in spec.tools if tool.effects == "external"}
    exempt -= {*case.stub_rules, *spec.stub_rules}
    for call in calls:
        if call.mode == "stubbed":
            is_answered = answer_from_stubs(call.model_copy(), spec, case, uses)
            if not is_answered and call.tool not in exempt:
                yield no_stub_warning(call.tool)
    for tool, rules in case.stub_rules.items():
        for index, rule in enumerate(rules):
            if _key("case", tool, index) not in uses:
                when = f" (when {show(rule.when)})" if rule.when else ""
                yield f"Stub rule {index + 1} for {tool}{when} answered no call."
    for tool in case.stubs:
        if _key("stub", tool, 0) not in uses:
            yield f"The stub for {tool} answered no call."


def _answer_by_rule(
    call: ToolCall, rules: Iterable[StubRule], owner: str, uses: dict[str, int]
) -> bool:
    for index, rule in enumerate(rules):
        key = _key(owner, call.tool, index)
        used = uses.get(key, 0)
        if used == rule.times or not is_subset(rule.when, call.arguments):
            continue
        uses[key] = used + 1
        call.mode = "stubbed"
        if rule.error is None:
            call.result = rule.result
        else:
            call.status, call.error = "error", rule.error
        return True
    return False


def _key(owner: str, tool: str, index: int) -> str:
    return f"{owner}.{tool}.{index}"
