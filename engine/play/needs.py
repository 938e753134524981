"""Which providers a run will call. It is known before the run, and is part of its evidence."""

from engine.checks.running import roles_used
from engine.schema.case import Case
from engine.schema.spec import Role, Spec


def providers_used(spec: Spec, case: Case | None) -> tuple[str, ...]:
    """The providers' names, sorted. Without a case, those of a production turn."""
    names = {spec.choice(role).provider for role in _roles(spec, case)}
    return tuple(sorted(name for name in names if name is not None))


def is_offline(spec: Spec, case: Case) -> bool:
    """Whether the case runs with no model and no agent at all."""
    return case.replies is not None and not _roles(spec, case)


def _roles(spec: Spec, case: Case | None) -> set[Role]:
    checks = [*spec.evaluations, *(case.evaluations if case else ())]
    checks += [guard.when for guard in spec.guards.input]
    if case is None or case.replies != []:
        checks += [guard.when for guard in spec.guards.output]
    roles = set(roles_used(checks))
    if spec.agent is None and (case is None or case.replies is None):
        roles.add("assistant")
    if case is not None and case.simulated_scenario:
        roles.add("simulator")
    return roles
