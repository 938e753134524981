"""Claims the sampled traces whose evaluations are due, and stores what those found.

A trace's run holds its lease and its money, as a production turn's does. Evaluations that call a
model give way to tests: they wait while a test is queued for their provider, and take at most half
of a cap.
"""

import logging
import random
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import timedelta
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from assistants.models import Assistant
from assistants.snapshots import load_spec
from engine.grading.grade import checks_of
from engine.logs.run_log import EvaluationResult, RunLog, Usage
from engine.logs.ungraded import ungraded
from engine.schema.spec import Spec
from runs.environment import WorkspaceResources
from runs.models import Lane, Run
from runs.production.funds import Funds, WalletEmpty, WalletHeld
from runs.queue.leases import lease_end
from runs.reading import logs
from runs.results.store import HeldRun, charge_deleted, store_logs
from traces.models import Trace
from traces.sampling import add_evaluation_usage, added
from traces.settings import lock_tracing
from workspaces import wallet
from workspaces.db.bulk import update_rows
from workspaces.db.locks import Busy, locked
from workspaces.db.lookups import owned_rows
from workspaces.errors import NotFound
from workspaces.ids import new_id
from workspaces.models import Workspace

logger = logging.getLogger(__name__)

AT_ONCE_FOR_A_WORKSPACE = 8
MOST_ATTEMPTS = 3


@dataclass(frozen=True)
class EvaluationClaim:
    trace: Trace
    token: UUID
    log: RunLog
    spec: Spec
    resources: WorkspaceResources
    budget: int | None
    kept: dict[int, EvaluationResult]
    """These results were paid for already, and the conversation has not changed since."""


def claim_due(room: int, in_flight: Mapping[UUID, int]) -> list[EvaluationClaim]:
    """Claim up to `room` traces. The workspace with the fewest `in_flight` goes first."""
    due = Trace.everywhere.filter(evaluate_at__isnull=False, evaluate_at__lte=timezone.now())
    owners = list(due.values_list("workspace_id", "assistant_id").distinct())
    random.shuffle(owners)
    held, claims = Counter(in_flight), list[EvaluationClaim]()
    for workspace_id, assistant_id in sorted(owners, key=lambda owner: held[owner[0]]):
        share = min(room - len(claims), AT_ONCE_FOR_A_WORKSPACE - held[workspace_id])
        theirs = due.filter(workspace=workspace_id, assistant=assistant_id).defer("span_ids")
        try:
            for trace in theirs.order_by("evaluate_at")[: max(0, share)]:
                if claim := _claim(trace):
                    claims.append(claim)
                    held[workspace_id] += 1
        except (Busy, NotFound, WalletHeld):
            continue
        except Exception:  # The claims so far hold money, and other workspaces must go on.
            logger.exception("Claiming the traces of assistant %s failed.", assistant_id)
    return claims


def _claim(trace: Trace) -> EvaluationClaim | None:
    workspace_id = trace.workspace_id
    run = Run.objects.find(workspace_id, "workspace", id=trace.id)
    spec, stored = load_spec(workspace_id, run.spec_hash), logs(workspace_id, [run.id]).get(run.id)
    kept = _paid_results(stored, spec) if stored else {}
    unpaid = (check for place, check in enumerate(checks_of(spec, None)) if place not in kept)
    roles = {check.role for check in unpaid if check.role}
    providers = sorted(filter(None, {spec.choice(role).provider for role in roles}))
    resources = WorkspaceResources.of(run.workspace)

    # Caps are counted under the workspace's lock, which only a check that calls a model needs.
    with locked(workspace_id, wait=False) if providers else nullcontext(), transaction.atomic():
        assistant = lock_tracing(workspace_id, trace.assistant_id).assistant
        still = Trace.objects.by_id(workspace_id, [trace.id])
        still = still.filter(revision=trace.revision, evaluate_at=trace.evaluate_at)
        if not still.exists():
            return None
        if Run.objects.by_id(workspace_id, [run.id]).exclude(lease_until=None).exists():
            still.update(evaluate_at=timezone.now() + timedelta(seconds=2))
            return None
        if stored is None or trace.attempts >= MOST_ATTEMPTS:
            still.update(evaluate_at=None)  # The run was marked as errored when its lease ran out.
            return None
        if providers and not _has_room(run.workspace, resources, providers):
            raise Busy
        log = ungraded(stored)
        try:
            funds = _reserve(assistant) if providers else Funds()
        except WalletEmpty as error:
            log.status, log.reason = "errored", f"The evaluations did not run. {error}"
            log.error_code, log.usage = error.code, stored.usage
            store_logs(workspace_id, [(HeldRun(run.id, run.assistant_id), log)])
            still.update(evaluate_at=None)
            wallet.note_ran_out(workspace_id)
            return None
        token, until = new_id(), lease_end()
        # If this worker dies, the trace is due again once its lease has run out.
        still.update(evaluate_at=until, attempts=trace.attempts + 1)
        lease = {"claim_token": token, "lease_until": until, "reserved": funds.reserved}
        going = {"status": "running", "finished_at": None, "providers": ",".join(providers)}
        update_rows(Run, workspace_id, [{"id": run.id, **lease, **going}])
    return EvaluationClaim(trace, token, log, spec, resources, funds.budget, kept)


def _paid_results(log: RunLog, spec: Spec) -> dict[int, EvaluationResult]:
    pairs = zip(checks_of(spec, None), log.evaluations, strict=False)
    return {
        place: result.model_copy(update={"kept": True})
        for place, (check, result) in enumerate(pairs)
        if check.role and result.outcome != "errored"
    }


def _has_room(workspace: Workspace, resources: WorkspaceResources, names: list[str]) -> bool:
    queued = Lane.objects.of(workspace).filter(state="open").values_list("providers", flat=True)
    if any(workspace.max_concurrency or not set(names).isdisjoint(lane) for lane in queued):
        return False
    claimed = Run.everywhere.filter(lease_until__isnull=False).values_list("workspace", "providers")
    ours = [providers.split(",") for owner, providers in claimed if owner == workspace.id]
    caps = [(workspace.max_concurrency, len(ours))]
    for provider in filter(None, map(resources.providers.get, names)):
        if provider.paused_until > time.time():
            return False
        caps.append((provider.max_concurrency, sum(provider.name in each for each in ours)))
    return all(used < max(1, cap // 2) for cap, used in caps if cap)


def _reserve(assistant: Assistant) -> Funds:
    """Set a run's budget aside. While others hold money, one more budget is left free for them."""
    stored = wallet.wallet_of(assistant.workspace_id)
    budget = wallet.run_budget(stored, assistant.run_budget)
    if stored is None or budget is None:
        return Funds(budget)
    if reason := wallet.shortfall(stored, budget):
        raise WalletEmpty(reason)
    is_scarce = stored.reserved and stored.balance - stored.reserved < 2 * budget
    if is_scarce or stored.wanted_until > time.time():
        raise WalletHeld
    wallet.reserve(assistant.workspace_id, budget)
    return Funds(budget, int(budget))


@transaction.atomic
def store_evaluations(claim: EvaluationClaim, graded: RunLog, used: Usage) -> None:
    """Pay for what the evaluations `used`, and store them unless late spans have outdated them.

    A `graded` log that is still running was interrupted, and is evaluated again.
    """
    workspace_id, run_id = claim.trace.workspace_id, claim.trace.id
    try:
        lock_tracing(workspace_id, claim.trace.assistant_id)
        [run] = owned_rows(Run, workspace_id, lock="FOR NO KEY UPDATE", id=run_id)
        [trace] = owned_rows(Trace, workspace_id, id=run_id)
    except (NotFound, ValueError):
        charge_deleted(workspace_id, {run_id: used.known_cost})
        return
    total = added(Usage.model_validate(trace.evaluation_usage or {}), used)
    changes = {"id": run_id, "evaluation_usage": total.model_dump(mode="json")}
    if run.claim_token != claim.token:
        update_rows(Trace, workspace_id, [changes])
        charge_deleted(workspace_id, {run_id: used.known_cost})
        return

    log = graded
    if trace.revision != claim.trace.revision:
        log = logs(workspace_id, [run_id])[run_id]
        if trace.turns_digest == claim.trace.turns_digest:
            log.evaluations = graded.evaluations
    else:
        changes["evaluate_at"] = timezone.now() if log.status == "running" else None
    update_rows(Trace, workspace_id, [changes | {"attempts": 0, "revision": trace.revision + 1}])
    add_evaluation_usage(log, total)
    # The log's cost includes the application's own calls, which the wallet does not pay for.
    store_logs(workspace_id, [(HeldRun(run_id, run.assistant_id), log)])
    if run.reserved:
        wallet.settle(workspace_id, released=run.reserved, charges={run_id: used.known_cost})
