"""A result belongs to content: it counts wherever everything that it depended on is the same."""

from dataclasses import dataclass
from typing import Any

from assistants.models import Assistant
from assistants.providers import provider_urls
from assistants.versions import Target
from engine.hashing import content_hash
from engine.play.needs import providers_used
from engine.schema.case import Case
from runs.models import Baseline


@dataclass(frozen=True)
class Evidence:
    key: str
    providers: dict[str, str | None]
    """The URL of each provider that the case needs; None if there is no such provider."""
    baseline: Any


class EvidenceKeys:
    """Keys for cases on one Spec, with providers and baselines as they are now.

    Uploads are named by digest inside the Case, and an agent's revision is inside the Spec, so
    the two hashes cover those.
    """

    def __init__(self, assistant: Assistant, target: Target) -> None:
        self._target = target
        self._urls = provider_urls(assistant.workspace_id)
        baselines = Baseline.objects.of(assistant.workspace_id).filter(assistant=assistant)
        self._baselines = dict(baselines.values_list("case_name", "entry"))

    def of(self, case: Case, case_hash: str) -> Evidence:
        spec = self._target.spec
        providers = {name: self._urls.get(name) for name in providers_used(spec, case)}
        checked = any(check.type == "baseline" for check in (*spec.evaluations, *case.evaluations))
        baseline = self._baselines.get(case.name) if checked else None
        key = content_hash([self._target.hash, case_hash, providers, baseline])
        return Evidence(key, providers, baseline)
