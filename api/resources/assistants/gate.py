"""The routes that read the gate, run its missing cases and publish the draft."""

from typing import Any
from uuid import UUID

from api.resource import Resource, Shape, operation
from api.resources.assistants.versions import VersionOut, shown_version
from assistants.drafts import GatePolicy
from assistants.models import Assistant
from engine.schema.base import Strict
from releases.gate import State, count_regradable, gate_of, run_missing
from releases.notices import Notices, notices_for
from releases.publishing import Publication, publish
from runs.results.ordering import ordered_id


class GateCounts(Shape):
    not_run: int = 0
    running: int = 0
    passed: int = 0
    failed: int = 0
    errored: int = 0


class GateFailure(Shape):
    name: str
    test_case: UUID
    status: str
    """The status is `failed` or `errored`. Under `no_regressions` it may be `regressed`,
    `new_failing` or `undecided`.
    """
    reason: str
    checks: list[str]
    """Under `no_regressions`, the names of the checks that got worse."""
    run: UUID


class GateOut(Notices, Shape):
    state: State
    reason: str
    failing: list[str]
    """The names of the cases that keep the gate shut."""
    failures: list[GateFailure]
    """The same cases, each with what happened."""
    hash: str
    policy: GatePolicy
    counts: GateCounts
    regradable: int
    """Of the cases that still need a result, this many differ only in their checks."""


class GateRun(Strict):
    regrade: bool = False
    """Grades stored conversations again wherever only checks changed, as in a suite run."""


class StartedGateOut(GateOut):
    suite_run: UUID | None
    """Null if every case already had a result."""


def _shown(assistant: Assistant) -> GateOut:
    gate = gate_of(assistant)
    failures = [
        GateFailure(
            name=each.draft_case.name,
            test_case=each.draft_case.test_case_id,
            status=each.status,
            reason=each.reason,
            checks=list(each.checks),
            run=each.run,
        )
        for each in gate.blocking
    ]
    return GateOut(
        state=gate.state,
        reason=gate.reason,
        failing=[failure.name for failure in failures],
        failures=failures,
        hash=assistant.draft_hash,
        policy=assistant.gate_policy,
        counts=GateCounts(**gate.counts),
        regradable=count_regradable(assistant, gate),
        **dict(notices_for(assistant, gate)),
    )


class TheGate(Resource):
    @operation("read", "test", returns=GateOut)
    def get(self, slug: str) -> Any:
        """Ask whether the draft may be published"""
        return _shown(self.assistant(slug))


class RunGate(Resource):
    @operation(
        "test", body=GateRun, returns=StartedGateOut, status=202, headers=["Idempotency-Key"]
    )
    def post(self, slug: str, body: GateRun) -> Any:
        """Start the cases that have no result on this draft yet

        Under `no_regressions` they run against the published version, together with those whose
        failure has not been examined, or whose runs errored.
        """
        assistant = self.assistant(slug)
        with self.once(ordered_id) as suite_id:
            suite = run_missing(self.actor, assistant, suite_id=suite_id, regrade=body.regrade)
        return StartedGateOut(**dict(_shown(assistant)), suite_run=suite.id if suite else None)


class Publish(Resource):
    @operation("write", body=Publication, returns=VersionOut, status=201)
    def post(self, slug: str, body: Publication) -> Any:
        """Publish the draft

        The answer is 409, with the reason, if the gate is shut or the draft has another hash.
        """
        assistant = self.assistant(slug)
        return shown_version(assistant, publish(self.actor, assistant, body))
