"""Answers a tool call without making it."""

from collections.abc import Iterable

from engine.matching import is_subset
from engine.schema.case import Case
from engine.schema.spec import Spec
from engine.schema.stubs import StubRule
from engine.steps import ToolCall


def answer_from_stubs(call: ToolCall, spec: Spec, case: Case | None, uses: dict[str, int]) -> bool:
    """Try the case's rules, then its stubs, then the Spec's rules. False if none applies."""
    if case is not None:
        if _answer_by_rule(call, case.stub_rules.get(call.tool, ()), "case", uses):
            return True
        if call.tool in case.stubs:
            call.mode, call.result = "stubbed", case.stubs[call.tool]
            return True
    return _answer_by_rule(call, spec.stub_rules.get(call.tool, ()), "spec", uses)


def answer_by_default(call: ToolCall) -> None:
    call.mode, call.result = "stubbed", {"ok": True, "simulated": True}


def _answer_by_rule(
    call: ToolCall, rules: Iterable[StubRule], owner: str, uses: dict[str, int]
) -> bool:
    for index, rule in enumerate(rules):
        key = f"{owner}.{call.tool}.{index}"
        used = uses.get(key, 0)
        if used == rule.times or not is_subset(rule.when, call.arguments):
            continue
        if rule.times is not None:
            uses[key] = used + 1
        call.mode = "stubbed"
        if rule.error is None:
            call.result = rule.result
        else:
            call.status, call.error = "error", rule.error
        return True
    return False
