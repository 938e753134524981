"""Defines the two Specs that `against` compares, and grades both in the same way."""

from functools import cached_property
from typing import Any, cast

from assistants.models import Version
from assistants.providers import provider_urls
from assistants.snapshots import load_spec, store_spec
from assistants.versions import SpecVersion, versions_of
from engine.grading.checks.running import roles_used
from engine.linting.problems import case_problems, spec_problems
from engine.outbound import origin_of
from engine.schema.case import Case
from engine.schema.spec import Role, Spec
from runs.models import SuiteRun

_GRADING_ROLES: tuple[Role, ...] = ("judge", "simulator", "embeddings")


class Sides:
    """The candidate is the suite run's own Spec, and the reference is the version that it is held
    against. The reference is measured with the candidate's judge, simulator, embeddings and shared
    evaluations, so that a difference in results is a difference between the assistants.
    """

    def __init__(self, suite: SuiteRun) -> None:
        self._workspace_id = suite.workspace_id
        number = cast(int, suite.against_version)
        self.version: Version = versions_of(suite.assistant).get(number=number)
        spec = load_spec(suite.workspace_id, suite.spec_hash)
        self.candidate = SpecVersion(spec, suite.spec_hash, suite.version_number)
        self.published = load_spec(suite.workspace_id, self.version.hash)
        self.changed_roles = {
            role for role in _GRADING_ROLES if spec.choice(role) != self.published.choice(role)
        }
        self.adds_checks = any(each not in self.published.evaluations for each in spec.evaluations)

    @cached_property
    def reference(self) -> SpecVersion:
        own = self.candidate.spec
        roles = {role: own.choice(role).dump() for role in self.changed_roles}
        checks = own.dump().get("evaluations", [])
        shared = {"evaluations": checks, "checks_revision": own.checks_revision}
        if self._borrows_sandbox:
            shared["sandbox"] = own.dump()["sandbox"]
        spec = Spec.model_validate(self.published.dump() | roles | shared)
        return SpecVersion(spec, store_spec(self._workspace_id, spec), self.version.number)

    @property
    def _borrows_sandbox(self) -> bool:
        """Say whether the version plays in the candidate's sandbox, in place of another.

        An attached agent cannot borrow an attached one, which is in the candidate's process.
        """
        sandbox, target = self.candidate.spec.sandbox, self.published.target
        if sandbox is None or sandbox == self.published.sandbox or not target.takes_stubs:
            return False
        return not (sandbox.attached and target.runs_in_users_process)

    @property
    def agent_was_replaced(self) -> bool:
        """Say whether the candidate's code would play both sides, and so hide its own
        regressions."""
        new, old = self.candidate.spec.agent, self.published.agent
        if new is None or old is None or (new.url, new.headers) != (old.url, old.headers):
            return False
        if old.revision is None:
            return new.revision is not None or self.candidate.hash == self.version.hash
        return not self.published.target.runs_in_users_process and new.revision != old.revision

    def fits_reference(self, case: Case) -> bool:
        """Say whether the version can play the case, which may name a tool, guard or field it
        lacks.
        """
        return self._reference_is_sound and not case_problems(self.reference.spec, case)

    def is_new(self, case_hash: str) -> bool:
        """Say whether the case or the shared checks were added or edited since the version."""
        return self.adds_checks or case_hash not in self._published_with

    def passed_when_published(self, case_hash: str, check: str | None = None) -> bool:
        """Say whether the version was published with a pass of this case, or of this
        check of it."""
        if self.is_new(case_hash):
            return False
        result = self._published_with[case_hash]
        return result["status"] == "passed" or check in result.get("passed_checks", ())

    def is_measured_differently(self, case: Case) -> bool:
        """Say whether the version's stored results used another judge, simulator or set
        of checks."""
        spec = self.candidate.spec
        roles = roles_used([*spec.evaluations, *case.evaluations])
        if case.simulated_scenario:
            roles.add("simulator")
        if self._borrows_sandbox or (
            spec.checks_revision != self.published.checks_revision
            and any(check.type == "python" for check in (*spec.evaluations, *case.evaluations))
        ):
            return True
        return self.adds_checks or not roles.isdisjoint(self.changed_roles)

    @cached_property
    def _reference_is_sound(self) -> bool:
        return not spec_problems(self.reference.spec)

    @cached_property
    def provider_moved(self) -> bool:
        name = self.published.provider or ""
        url = provider_urls(self._workspace_id).get(name)
        was = self.version.origins.get(name)
        return bool(url and was and self.published.target.uses_provider and origin_of(url) != was)

    @cached_property
    def _published_with(self) -> dict[str, dict[str, Any]]:
        """Map each case's hash to the result that it had when the version was published."""
        return {result["case_hash"]: result for result in self.version.results}
