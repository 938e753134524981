"""Holds the experiment `rules`, which finds the rules of a prompt that no case protects."""

from typing import Any
from uuid import UUID

from pydantic import BaseModel

from assistants.models import Assistant
from engine import limits
from engine.errors import Invalid
from engine.experiments.plans import Plan, Play
from engine.experiments.prompt_parts import split_prompt, without_rules
from engine.experiments.rules import RuleOutcome, RuleSearch, usual_runs
from engine.schema.spec import Spec
from experiments.kinds.searching import JUDGE_NAME, Search, SearchKind, SearchResult, check_size
from experiments.models import Experiment
from experiments.requests import ExperimentRequest
from runs.suites.selection import Selection

_RUBRIC = (
    "The assistant breaks none of the instructions below. One that does not apply to this "
    "conversation is not broken.\n\n{}"
)


class RuleResult(BaseModel):
    text: str
    outcome: RuleOutcome
    cases: list[str]
    """These cases fail without a protected rule, or passed while an unchecked one was broken."""
    run: UUID | None
    """This is a run without the rule that shows it."""


class RulesResult(SearchResult):
    rules: list[RuleResult]
    lists_every_case: bool
    """This is false if a protected rule may have more cases than are listed."""
    failing_cases: list[str]
    """These cases fail with the whole prompt, so they protect nothing."""
    errored_cases: list[str]
    """These cases gave no evidence. While there are any, no rule is called unexercised."""


class _RulesSearch(Search):
    def __init__(self, experiment: Experiment) -> None:
        super().__init__(experiment)
        self._parts = split_prompt(self.spec.prompt or "")
        self._rules = [part.text for part in self._parts if part.is_rule]
        scripted = {at for at, case in enumerate(experiment.setup["cases"]) if case["is_scripted"]}
        self._search = RuleSearch(
            cases=len(self.names),
            rules=len(self._rules),
            scripted=scripted,
            min_pass_rates=self.min_pass_rates,
        )

    def plan(self) -> Plan[None]:
        return self._search.plan()

    def variant(self, play: Play) -> Spec:
        data = self.spec.dump()
        judges = [
            {
                "type": "judge",
                "name": JUDGE_NAME.format(number),
                "rubric": _RUBRIC.format("\n".join(self._rules[rule] for rule in sorted(group))),
            }
            for number, group in enumerate(play.judged, 1)
        ]
        data["evaluations"] = [*data.get("evaluations", ()), *judges]
        return Spec.parse(data | {"prompt": without_rules(self._parts, play.changes)})

    def result(self) -> dict[str, Any]:
        search = self._search
        return RulesResult(
            rules=[self._rule(number) for number in range(len(self._rules))],
            lists_every_case=search.lists_every_case,
            failing_cases=[self.names[case] for case in sorted(search.failing_cases)],
            errored_cases=[self.names[case] for case in sorted(search.errored_cases)],
        ).model_dump(mode="json")

    def _rule(self, number: int) -> RuleResult:
        search = self._search
        if cases := search.protected_by.get(number, []):
            run = search.failing_runs[number]
        else:
            cases = [case for case, _ in search.broken_in(number)]
            run = next((run for _, run in search.broken_in(number)), None)
        return RuleResult(
            text=self._rules[number],
            outcome=search.outcome(number),
            cases=[self.names[case] for case in sorted(set(cases))],
            run=UUID(run) if run else None,
        )


class Rules(SearchKind):
    search = _RulesSearch

    def estimate(
        self, assistant: Assistant, request: ExperimentRequest, spec: Spec, selection: Selection
    ) -> int:
        check_size(selection)
        rules = sum(part.is_rule for part in split_prompt(spec.prompt or ""))
        if not spec.target.uses_provider:
            raise Invalid.at("kind", "An agent's prompt is in its own code, so no rule can go.")
        if not 0 < rules <= limits.EXPERIMENT_CHANGES:
            most = limits.EXPERIMENT_CHANGES
            raise Invalid.at("kind", f"The prompt has {rules:,} rules. This takes 1 to {most}.")
        return usual_runs(cases=len(selection), rules=rules)
