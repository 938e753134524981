"""Marks each line of a prompt with what the experiment `rules` found out about it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from assistants.snapshots import load_spec
from dashboard.access import PageRequest
from dashboard.experiments.suggest import rule_key
from engine.experiments.prompt_parts import split_prompt
from experiments.kinds.rules import RuleResult, RulesResult
from experiments.models import Experiment


@dataclass(frozen=True)
class Mark:
    tone: str
    icon: str
    meaning: str


_MARKS = {
    "protected": Mark("good", "passed", "A case fails without the rule."),
    "unchecked": Mark("bad", "failed", "A run broke it, and every check passed. Add a check."),
    "unexercised": Mark("warn", "idle", "No run broke it, so it is untested or needless."),
    "undecided": Mark("quiet", "more", "There is not enough evidence to say."),
}


@dataclass(frozen=True)
class Line:
    number: int | None
    """This is null for a sentence that goes on in the line of the one before it."""
    text: str
    rule: RuleResult | None
    """This is null for a heading, which is never removed."""

    @property
    def mark(self) -> Mark | None:
        return _MARKS[self.rule.outcome] if self.rule else None

    @property
    def key(self) -> str:
        return rule_key(self.rule.text) if self.rule else ""


def summary(experiment: Experiment) -> str:
    counts = Counter(rule["outcome"] for rule in experiment.result["rules"])
    return ", ".join(f"{counts[outcome]} {outcome}" for outcome in _MARKS if counts[outcome])


def context(request: PageRequest, experiment: Experiment) -> dict[str, Any]:
    result = RulesResult.model_validate(experiment.result)
    prompt = load_spec(experiment.workspace_id, experiment.spec_hash).prompt or ""
    counts = Counter[str](rule.outcome for rule in result.rules)
    lines, only = list(_lines(prompt, result.rules)), request.GET.get("outcome")
    if only in _MARKS:
        lines = [line for line in lines if line.rule and line.rule.outcome == only]
    return {
        "result": result,
        "outcomes": [(outcome, mark, counts[outcome]) for outcome, mark in _MARKS.items()],
        "only": only if only in _MARKS else None,
        "lines": lines,
    }


def _lines(prompt: str, rules: list[RuleResult]) -> Iterator[Line]:
    """Match the rules by their text, so that a mark never stands beside another sentence."""
    waiting, number, starts_a_line = rules[::-1], 1, True
    for part in split_prompt(prompt):
        is_next = part.is_rule and waiting and waiting[-1].text == part.text
        if part.text:
            rule = waiting.pop() if is_next else None
            yield Line(number if starts_a_line else None, part.source.rstrip(), rule)
        number += part.source.count("\n")
        starts_a_line = "\n" in part.source[len(part.source.rstrip()) :]
    for rule in reversed(waiting):
        yield Line(None, rule.text, rule)
