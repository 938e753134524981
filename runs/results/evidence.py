"""Computes evidence keys. A result counts wherever all that it depended on is the same."""

from dataclasses import dataclass
from typing import Any

from assistants.models import Assistant
from assistants.providers import provider_identities
from assistants.versions import SpecVersion
from engine.grading.checks.baseline import Baseline
from engine.hashing import content_hash
from engine.play.needs import providers_used
from engine.schema.case import Case
from runs.baselines.store import stored_baselines

# Raise this when the same run could get another verdict, so that no earlier result opens the gate.
GRADING_RULES = 2


@dataclass(frozen=True)
class Evidence:
    key: str
    providers: dict[str, str | None]
    """This maps each provider that the case needs to its identity, or to None if it is gone."""
    baseline: Any


class EvidenceKeys:
    """Computes keys for cases on one Spec, with providers and baselines as they are now.

    Uploads are named by digest inside the Case, and an agent's revision is inside the Spec, so
    the two hashes cover those.
    """

    def __init__(self, assistant: Assistant, target: SpecVersion) -> None:
        self._target = target
        self._providers = provider_identities(assistant.workspace_id)
        self._baselines = stored_baselines(assistant)

    @property
    def sources(self) -> object:
        """Return all that the keys depend on besides the cases, to compare with a later reading."""
        entries = {name: row.entry for name, row in self._baselines.items()}
        return self._target.hash, self._providers, entries

    def of(self, case: Case, case_hash: str, baseline: Any = None) -> Evidence:
        spec = self._target.spec
        providers = {name: self._providers.get(name) for name in providers_used(spec, case)}
        checks = [c for c in (*spec.evaluations, *case.evaluations) if isinstance(c, Baseline)]
        known = (self._baselines.get(name) for name in (case.name, *case.previous_names))
        baseline = baseline or next((row.entry for row in known if row), None) if checks else None
        checked = [check.depends_on(baseline) for check in checks] if baseline else None
        key = content_hash([self._target.hash, case_hash, providers, checked, GRADING_RULES])
        return Evidence(key, providers, baseline)
