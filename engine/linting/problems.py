"""Finds mistakes that show only when a Spec's parts, or a Spec and a case, are compared.

They do not stop anything from being saved, since the other side may be edited next. They make a run
`errored` before any call is paid for, and they keep the gate shut.
"""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from engine.comparison.matchers import RANGE
from engine.errors import Problem, RunError
from engine.grading.checks.base import Check
from engine.grading.checks.json_reply import IsJson
from engine.grading.checks.placeholders import fill_check, fill_values
from engine.grading.checks.tool_sequence import ToolSequence
from engine.grading.expectations import expectations
from engine.json_schemas.keywords import keyword_mistakes
from engine.linting.matchers import client_pattern_mistakes
from engine.linting.names import Names
from engine.schema.case import Case
from engine.schema.spec import Role, Spec
from engine.schema.stubs import StubRules

_REPORTED = 50


def spec_problems(spec: Spec) -> list[Problem]:
    return list(islice(_of_spec(spec, Names(spec)), _REPORTED))


def case_problems(spec: Spec, case: Case) -> list[Problem]:
    """List the case's own problems on this Spec, without the Spec's."""
    return list(dict.fromkeys(islice(_of_case(case, Names(spec)), _REPORTED)))


def tools_named(case: Case) -> set[str]:
    """Return the tools that a case stubs, approves or expects something of."""
    tools = {*case.stubs, *case.stub_rules, *case.approve}
    for _, expect in _expects(case):
        tools.update(*(each.tools() for each in expectations(expect)))
    for check in case.evaluations:
        if isinstance(check, ToolSequence):
            tools.update(wanted.tool for wanted in check.wanted)
    return tools


def _of_spec(spec: Spec, names: Names) -> Iterator[Problem]:
    for index, tool in enumerate(spec.tools):
        # An attached agent has the tool itself, so it needs no url.
        agents_own = spec.target.runs_in_users_process and tool.effects == "read"
        if tool.case_runs == "live" and not tool.is_live_in_tests and not agents_own:
            needs = "a url" if tool.effects == "read" else "effects: read, if it changes nothing"
            advice = f"Use case_runs: stub, or give {tool.id} {needs}."
            message = f"Only a tool with effects: read and a url may run live in tests. {advice}"
            yield Problem(f"tools.{index}.case_runs", message)
    for tool_id in spec.approvals:
        yield from _at(f"approvals.{tool_id}", names.check_tool(tool_id))
    yield from _of_stub_rules(spec.stub_rules, names)
    for name, collection in spec.collections.items():
        for key, field in collection.fields.items():
            if field.from_input:
                place = f"collections.{name}.fields.{key}.from_input"
                yield from _at(place, names.check_input(field.from_input))
    for index, check in enumerate(spec.evaluations):
        yield from _of_check(f"evaluations.{index}", check, names)
    for stage in ("input", "output"):
        for index, guard in enumerate(getattr(spec.guards, stage)):
            place = f"guards.{stage}.{index}.when"
            yield from _of_check(place, guard.when, names, is_guard=True)
            if stage not in guard.when.stages:
                advice = "Make it an evaluation instead."
                yield Problem(
                    place, f"{guard.when.type} cannot decide in an {stage} guard. {advice}"
                )


def _of_case(case: Case, names: Names) -> Iterator[Problem]:
    variables = names.spec.variables | case.variables
    for place, expect in _expects(case):
        for key, value in expect.items():
            try:
                filled = {key: fill_values(value, variables)}
            except RunError as error:
                yield Problem(f"{place}.{key}", str(error))
                continue
            for each in expectations(filled):
                yield from _at(f"{place}.{key}", each.problems(names))
    for owner, checks in (("", case.evaluations), ("spec.", names.spec.evaluations)):
        for index, check in enumerate(checks):
            try:
                complete = fill_check(check, variables)
            except RunError as error:
                yield Problem(f"{owner}evaluations.{index}", str(error))
                continue
            if complete is not check:
                yield from _of_wanted(f"{owner}evaluations.{index}", complete, names)
    if case.setup is not None:
        yield from _at("setup", names.check_sandbox())
    for tool in case.stubs:
        yield from _at(f"stubs.{tool}", names.check_tool(tool))
    yield from _of_stub_rules(case.stub_rules, names)
    for tool in case.approve:
        yield from _at(f"approve.{tool}", names.check_approval(tool))
    for name in case.inputs:
        yield from _at(f"inputs.{name}", names.check_input(name))
    for index, check in enumerate(case.evaluations):
        yield from _of_check(f"evaluations.{index}", check, names)
    if case.simulated_scenario:
        yield from _at("simulated_scenario", _check_role("simulator", names.spec))


def _expects(case: Case) -> Iterator[tuple[str, dict[str, Any]]]:
    yield "expect", case.expect
    for index, message in enumerate(case.transcript):
        if message.expect:
            yield f"transcript.{index}.expect", message.expect


def _of_stub_rules(stub_rules: StubRules, names: Names) -> Iterator[Problem]:
    for tool, rules in stub_rules.items():
        arguments = [rule.when for rule in rules]
        yield from _at(f"stub_rules.{tool}", names.check_tool(tool, arguments))
        if names.spec.target.runs_in_users_process:
            yield from _at(f"stub_rules.{tool}", client_pattern_mistakes(arguments))


def _of_check(
    place: str, check: Check, names: Names, *, is_guard: bool = False
) -> Iterator[Problem]:
    if check.role:
        yield from _at(place, _check_role(check.role, names.spec))
    if isinstance(check, IsJson):
        yield from _at(f"{place}.schema", keyword_mistakes(check.json_schema))
    will_be_filled = not is_guard and not getattr(check, "exact", False)
    yield from _of_wanted(place, check, names, will_be_filled=will_be_filled)


def _of_wanted(
    place: str, check: Check, names: Names, *, will_be_filled: bool = False
) -> Iterator[Problem]:
    """Yield the mistakes in the values that a check matches."""
    if isinstance(check, IsJson):
        value = _with_open_ranges(check.value) if will_be_filled else check.value
        yield from _at(f"{place}.value", names.check_value(value))
    if isinstance(check, ToolSequence):
        for index, wanted in enumerate(check.wanted):
            args = _with_open_ranges(wanted.args) if will_be_filled else wanted.args
            yield from _at(f"{place}.value.{index}", names.check_tool(wanted.tool, [args]))
            if check.negate:
                yield from _at(f"{place}.value.{index}", names.check_ban(wanted.tool))


def _with_open_ranges(value: Any) -> Any:
    """Open each range that a placeholder bounds, since it is known only once a case fills it."""
    if isinstance(value, list):
        return [_with_open_ranges(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value.keys() <= RANGE and any("{{" in str(bound) for bound in value.values()):
        return {"$min": float("-inf")}
    return {key: _with_open_ranges(item) for key, item in value.items()}


def _check_role(role: Role, spec: Spec) -> Iterator[str]:
    choice = spec.choice(role)
    if not spec.target.uses_provider and not (choice.provider and choice.model):
        yield f"An agent has no model to lend. Give the Spec {role}: {{provider, model}}."


def _at(field: str, messages: Iterable[str]) -> Iterator[Problem]:
    return (Problem(field, message) for message in messages)
