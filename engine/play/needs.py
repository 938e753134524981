"""Works out before a run which providers it will call. They are part of its evidence."""

from dataclasses import dataclass

from engine.grading.checks.running import roles_used
from engine.schema.case import Case
from engine.schema.spec import Role, Spec


@dataclass(frozen=True)
class ModelUse:
    role: Role
    provider: str | None
    """An outside agent has no provider."""
    model: str | None

    def __str__(self) -> str:
        if self.provider is None and self.role == "assistant":
            return "the agent"
        return f"the {self.role} ({self.model} at {self.provider})"


def models_used(spec: Spec, case: Case) -> list[ModelUse]:
    """List the models and the agent that a case calls. An offline case calls none."""
    asks_agent = not spec.target.uses_provider and case.replies is None
    agent = [ModelUse("assistant", None, None)] if asks_agent else []
    choices = ((role, spec.choice(role)) for role in sorted(_roles(spec, case)))
    return agent + [ModelUse(role, choice.provider, choice.model) for role, choice in choices]


def providers_used(spec: Spec, case: Case | None) -> tuple[str, ...]:
    """Name the providers that a case calls or, without a case, that a production turn calls."""
    names = {spec.choice(role).provider for role in _roles(spec, case)}
    return tuple(sorted(name for name in names if name is not None))


def is_offline(spec: Spec, case: Case) -> bool:
    """Say whether the case runs with no model and no agent at all."""
    return case.replies is not None and not _roles(spec, case)


def _roles(spec: Spec, case: Case | None) -> set[Role]:
    checks = [*spec.evaluations, *(case.evaluations if case else ())]
    checks += [guard.when for guard in spec.guards.input]
    if case is None or case.replies != []:
        checks += [guard.when for guard in spec.guards.output]
    roles = set(roles_used(checks))
    if spec.target.uses_provider and (case is None or case.replies is None):
        roles.add("assistant")
    if case is not None and case.simulated_scenario:
        roles.add("simulator")
    return roles
