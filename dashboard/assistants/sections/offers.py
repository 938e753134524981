"""Collects the names in the workspace and in the Spec that a form offers as choices."""

from dataclasses import dataclass
from uuid import UUID

from assistants.models import Provider
from engine.schema.spec import Spec
from workspaces.models import Secret


@dataclass(frozen=True)
class Offers:
    spec: Spec
    providers: list[str]
    models: list[str]
    secrets: list[str]

    @classmethod
    def of(cls, workspace_id: UUID, spec: Spec) -> "Offers":
        providers = Provider.objects.of(workspace_id).order_by("name")
        prices = dict(providers.values_list("name", "prices"))
        models = sorted({model for priced in prices.values() for model in priced})
        secrets = Secret.objects.of(workspace_id).order_by("name").values_list("name", flat=True)
        return cls(spec, list(prices), models, list(secrets))

    @property
    def tools(self) -> list[str]:
        return [tool.id for tool in self.spec.tools] + self.spec.built_in_tools
