"""Checks whether the workspace has the providers and secrets that a draft or a version needs."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from uuid import UUID

from assistants.models import Provider, Version
from assistants.snapshots import load_spec
from engine.errors import Problem, did_you_mean
from engine.grading.checks.base import Check
from engine.grading.checks.http import Http
from engine.linting.problems import spec_problems
from engine.outbound.addresses import origin_of
from engine.play.needs import providers_used
from engine.schema.headers import SecretName
from engine.schema.mcp_servers import McpServer
from engine.schema.sandboxes import Sandbox
from engine.schema.spec import Agent, Spec
from engine.schema.tools import Tool
from workspaces.models import Secret

_REPORTED = 50


@dataclass(frozen=True)
class SecretUse:
    field: str
    name: str
    url: str


def secrets_used(spec: Spec) -> Iterator[SecretUse]:
    for index, tool in enumerate(spec.tools):
        yield from secrets_sent_by(f"tools.{index}", tool)
        yield from secrets_sent_by(f"tools.{index}.mcp", tool.mcp)
    yield from secrets_sent_by("agent", spec.agent)
    yield from secrets_sent_by("sandbox", spec.sandbox)
    for stage in ("input", "output"):
        for index, guard in enumerate(getattr(spec.guards, stage)):
            if isinstance(guard.when, Http):
                yield from secrets_sent_by(f"guards.{stage}.{index}.when", guard.when)
    yield from secrets_of_checks(spec.evaluations)


def secrets_of_checks(checks: Iterable[Check]) -> Iterator[SecretUse]:
    for index, check in enumerate(checks):
        if isinstance(check, Http):
            yield from secrets_sent_by(f"evaluations.{index}", check)


def secrets_of_provider(provider: Provider) -> Iterator[SecretUse]:
    for header, value in provider.headers.items():
        if isinstance(value, dict):
            yield SecretUse(f"headers.{header}", value["secret"], provider.base_url)


def secrets_sent_by(
    field: str, sender: Tool | McpServer | Agent | Sandbox | Http | None
) -> Iterator[SecretUse]:
    if sender is None:
        return
    for header, value in sender.headers.items():
        if sender.url and isinstance(value, SecretName):
            yield SecretUse(f"{field}.headers.{header}".lstrip("."), value.secret, sender.url)


def draft_problems(workspace_id: UUID, spec: Spec) -> list[Problem]:
    """List the Spec's own mistakes, and the secrets that it names but cannot send."""
    return [*spec_problems(spec), *Readiness(workspace_id).secret_problems(secrets_used(spec))]


class Readiness:
    """Reads the workspace's providers and secrets once, however many versions it is asked about."""

    def __init__(self, workspace_id: UUID) -> None:
        self._workspace_id = workspace_id

    def why_not_served(self, version: Version | None) -> list[str]:
        """Say why production calls to this version fail. A version that is ready gives nothing."""
        if version is None:
            return []
        spec, reasons = load_spec(self._workspace_id, version.hash), []
        for name in sorted({*providers_used(spec, None), *version.origins}):
            provider = self._providers.get(name)
            if provider is None:
                reasons.append(f'This workspace has no provider named "{name}".')
            elif (tested := version.origins.get(name)) not in (None, origin_of(provider.base_url)):
                reasons.append(f'The provider "{name}" has moved from {tested} to another server.')
            elif name in providers_used(spec, None):
                reasons += [
                    each.message for each in self.secret_problems(secrets_of_provider(provider))
                ]
        # Evaluations run after the reply and production has no sandbox, so a caller needs neither.
        unneeded = ("evaluations.", "sandbox.")
        needed = (use for use in secrets_used(spec) if not use.field.startswith(unneeded))
        return reasons + list(dict.fromkeys(each.message for each in self.secret_problems(needed)))

    def secret_problems(self, uses: Iterable[SecretUse]) -> list[Problem]:
        problems = []
        for use in uses:
            saved_for, sent_to = self._secrets.get(use.name), origin_of(use.url)
            if saved_for is None:
                hint = did_you_mean(use.name, self._secrets)
                message = f'This workspace has no secret named "{use.name}".{hint}'
            elif saved_for != sent_to:
                message = f'The secret "{use.name}" is sent only to {saved_for}, not to {sent_to}.'
            else:
                continue
            problems.append(Problem(use.field, message))
            if len(problems) == _REPORTED:
                break
        return problems

    @cached_property
    def _providers(self) -> Mapping[str, Provider]:
        return {provider.name: provider for provider in Provider.objects.of(self._workspace_id)}

    @cached_property
    def _secrets(self) -> Mapping[str, str]:
        return dict(Secret.objects.of(self._workspace_id).values_list("name", "origin"))
