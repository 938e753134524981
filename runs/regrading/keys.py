"""Hashes how a case is played and how each check grades, to tell which of them an edit changed.

Every field of a Spec or a Case counts as part of playing unless it is named here. A new field can
therefore cost a replay, but never lets a stale conversation pass for a current one.
"""

from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from typing import Any

from engine.grading.checks.base import Check
from engine.grading.grade import checks_of
from engine.hashing import content_hash
from engine.logs.run_log import EvaluationResult
from engine.play.caching import per_spec
from engine.schema.case import Case
from engine.schema.spec import Role, Spec
from runs.results.evidence import GRADING_RULES, Evidence

CheckKeys = Sequence[str | None]

# The model of a role counts only where the role takes part in playing; see `play_key`.
_NOT_PLAYED_IN_A_SPEC = (
    "evaluations",
    "checks_revision",
    "judge",
    "embeddings",
    "simulator",
    "checks_revision",
)
_NOT_PLAYED_IN_A_CASE = ("evaluations", "expect", "repeats", "min_pass_rate")


def _hash_played_part(spec: Spec) -> str:
    return content_hash(_without(spec.dump(), _NOT_PLAYED_IN_A_SPEC))


spec_play_key = per_spec(_hash_played_part, keep=128)


def play_key(spec: Spec, case: Case, evidence: Evidence) -> str:
    """Return a key that is the same wherever the conversation would be played the same way."""
    played = _without(case.body, _NOT_PLAYED_IN_A_CASE)
    if "transcript" in played:
        played["transcript"] = [_without(each, ["expect"]) for each in played["transcript"]]
    if spec.sandbox and case.replies is not None:
        # A case with scripted replies opens the sandbox only if it expects a state.
        played["opens_sandbox"] = "state" in case.expect
    guards = [guard.when for guard in spec.guards.input] + [g.when for g in spec.guards.output]
    roles: set[Role] = {check.role for check in guards if check.role}
    if case.simulated_scenario:
        roles.add("simulator")
    if case.replies is None:
        roles.add("assistant")
    models = {role: _model(spec, role, evidence) for role in roles}
    return content_hash([spec_play_key(spec), played, models, GRADING_RULES])


def check_keys(spec: Spec, case: Case, evidence: Evidence) -> list[str | None]:
    """Return a key for each check whose result is kept while it is unchanged, and else None.

    The others are run again: they cost nothing, or their code may have changed unseen.
    """
    return [_check_key(spec, check, evidence) for check in checks_of(spec, case)]


def kept_results(
    results: Sequence[EvaluationResult], old_keys: CheckKeys, new_keys: CheckKeys
) -> dict[int, EvaluationResult]:
    """Find the results that still stand, by their check's new place. An error is never kept."""
    standing: dict[str, deque[EvaluationResult]] = defaultdict(deque)
    if len(results) >= len(old_keys):
        for key, result in zip(old_keys, results[len(results) - len(old_keys) :], strict=True):
            if key and result.outcome != "errored":
                standing[key].append(result)
    return {
        place: standing[key].popleft()
        for place, key in enumerate(new_keys)
        if key and standing[key]
    }


def _check_key(spec: Spec, check: Check, evidence: Evidence) -> str | None:
    """Hash a check without its name, together with the model or the code that answers it."""
    answered_by: Any = None
    if check.role:
        answered_by = _model(spec, check.role, evidence)
    elif check.type == "python" and spec.checks_revision:
        answered_by = spec.checks_revision
    elif check.type != "http":
        return None
    return content_hash([_without(check.dump(), ["name"]), answered_by])


def _model(spec: Spec, role: Role, evidence: Evidence) -> list[Any]:
    choice = spec.choice(role)
    server = evidence.providers.get(choice.provider or "")
    return [choice.provider, server, choice.model, choice.parameters]


def _without(data: Mapping[str, Any], keys: Sequence[str]) -> dict[str, Any]:
    return {key: value for key, value in data.items() if key not in keys}
