"""Finds the checks of a run that a judge decided."""

from collections import Counter
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from assistants.snapshots import load_spec
from engine.grading.grade import checks_of
from engine.hashing import content_hash
from engine.logs.run_log import EvaluationResult
from engine.schema.case import Case
from engine.schema.spec import Spec
from runs.models import Run

JUDGED_TYPES = ("judge", "grounded")


@dataclass(frozen=True)
class JudgedCheck:
    run: Run
    name: str
    """This is the result's name. A later namesake in the run is numbered, as in `judge (2)`."""
    definition: dict[str, Any]
    judge: dict[str, Any]
    result: EvaluationResult

    @property
    def key(self) -> str:
        return judge_key(self.definition, self.judge)

    @property
    def question(self) -> str:
        """This is the same wherever one conversation is put to one judge, under any name."""
        played_id = self.run.regraded_from or self.run.id
        return question_key(played_id, self.key, self.definition)


def judge_of(spec: Spec) -> dict[str, Any]:
    choice = spec.choice("judge")
    return {"provider": choice.provider, "model": choice.model, "parameters": choice.parameters}


def judge_key(definition: dict[str, Any], judge: dict[str, Any]) -> str:
    """Hash a check and its model, without the name and the reference, which vary between cases."""
    shared = {k: v for k, v in definition.items() if k not in ("name", "reference")}
    return content_hash([shared, judge])


def question_key(played_id: UUID, key: str, definition: dict[str, Any]) -> str:
    return content_hash([str(played_id), key, definition.get("reference")])[:16]


def outcome_at(threshold: float, score: float, definition: dict[str, Any]) -> str:
    """Return the outcome that a stored score would have had at another threshold."""
    return "passed" if (score >= threshold) != definition.get("negate", False) else "failed"


def case_of_run(run: Run) -> Case | None:
    if run.result is None:
        return None
    return Case.model_validate({"name": run.case_name, **run.result.snapshot.body})


def judged_checks(run: Run, summary: dict[str, Any]) -> list[JudgedCheck]:
    """List the judged checks that have a verdict. A preview has none that can be labelled."""
    results = summary.get("evaluations", [])
    if run.purpose == "preview" or not any(each["type"] in JUDGED_TYPES for each in results):
        return []
    spec = load_spec(run.workspace_id, run.spec_hash)
    checks = [each for each in checks_of(spec, case_of_run(run)) if each.type in JUDGED_TYPES]
    judged = [EvaluationResult.model_validate(r) for r in results if r["type"] in JUDGED_TYPES]
    seen: Counter[str] = Counter()
    found = []
    for check, result in zip(checks, judged, strict=False):
        seen[result.name] += 1
        name = result.name if seen[result.name] == 1 else f"{result.name} ({seen[result.name]})"
        if result.outcome != "errored" and result.score is not None:
            found.append(JudgedCheck(run, name, check.dump(), judge_of(spec), result))
    return found
