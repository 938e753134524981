"""Checks a played run against all that its case expects."""

from collections.abc import Iterator
from dataclasses import replace

from engine.errors import RunError
from engine.grading.causes import causes
from engine.grading.checks.base import Finding
from engine.grading.checks.placeholders import fill_values
from engine.grading.expectations import expectations
from engine.grading.expectations.base import Expectation, TurnSet, unmet
from engine.linting.names import Names
from engine.logs.run_log import EvaluationResult, RunLog
from engine.logs.steps import Card
from engine.schema.case import Case
from engine.schema.spec import Spec


def expected_results(log: RunLog, spec: Spec, case: Case) -> list[EvaluationResult]:
    """Check the turns' expectations in order, then the case's own, then its approval cards."""
    played, variables = log.played, spec.variables | log.variables
    whole = TurnSet(
        played, Names(spec), log.ending, expects_block=_expects_block(case), sandbox=log.sandbox
    )
    whole.setup = spec.sandbox.setup if case.setup is None and spec.sandbox else case.setup
    results = []
    for index, (number, message) in enumerate(case.asked):
        if not message.expect:
            continue
        turns = played[index : index + 1]
        scope = replace(whole, turns=turns, who=f"Turn {number}", accounted_for=set())
        unreached = unmet(
            [], f"The run ended as {log.ending} before turn {number}.", "no such turn"
        )
        for each in expectations(fill_values(message.expect, variables)):
            name = f"turn {number}: {each.key}"
            results.append(
                _examine(name, each, scope) if scope.turns else _result(name, str(each), unreached)
            )
        whole.accounted_for |= scope.accounted_for
    for each in expectations(fill_values(case.expect, variables)):
        results.append(_examine(each.key, each, whole))
    return [*results, *_cards(case, whole)]


def _expects_block(case: Case) -> bool:
    for expect in (case.expect, *(message.expect for message in case.transcript)):
        actions = [value for key, value in expect.items() if key.startswith("guard:")]
        actions += [each["action"] for each in expect.get("guards", ())]
        if "block" in actions or expect.get("final_action") == "blocked":
            return True
    return False


def _cards(case: Case, scope: TurnSet) -> Iterator[EvaluationResult]:
    """Check that each card in `approve` appeared, so that a case cannot pass untested.

    A case may forbid a call that the user would approve. That is met only if no card appears.
    """
    shown = {step.tool for turn in scope.turns for step in turn.steps if isinstance(step, Card)}
    expects = [case.expect, *(message.expect for message in case.transcript)]
    for tool, approved in case.approve.items():
        if approved and any(expect.get(f"tool:{tool}") == "not_called" for expect in expects):
            continue
        finding = Finding(True, f"The approval card for {tool} appeared.", "a card")
        if tool not in shown:
            failure = f"The case answers an approval card for {tool}, which never appeared."
            finding = unmet(causes(scope.turns, tool), failure, "no card")
        yield _result(f"approve:{tool}", f"an approval card for {tool}", finding)


def _examine(name: str, expectation: Expectation, scope: TurnSet) -> EvaluationResult:
    expected = str(expectation)
    try:
        return _result(name, expected, expectation.examine(scope))
    except RunError as error:
        return EvaluationResult(
            name=name, type="expect", outcome="errored", expected=expected, what_happened=str(error)
        )


def _result(name: str, expected: str, finding: Finding) -> EvaluationResult:
    return EvaluationResult(
        name=name,
        type="expect",
        outcome="passed" if finding.holds else "failed",
        score=float(finding.holds),
        expected=expected,
        what_happened=finding.what_happened,
        actual=finding.actual,
        warning=finding.warning,
    )
