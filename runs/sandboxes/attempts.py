"""Names each attempt at a run. A sandbox gets this name as `run`.

The name follows from the run's claim, so another worker can work it out after a crash, and
nothing has to be written while the run is played.
"""

from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from uuid import UUID

from django.utils import timezone

from assistants.snapshots import load_spec
from runs.models import AbandonedSandbox, Run

# A request that the dead process had already sent must reach the sandbox before `/end` does.
_SETTLING_TIME = timedelta(seconds=1)


def attempt_name(run_id: UUID, claim_token: UUID) -> str:
    return f"{run_id.hex}-{claim_token.hex}"


def ended_attempts(workspace_id: UUID, names: Sequence[str]) -> list[str]:
    """Return those of the attempts that no worker is playing any longer."""
    run_ids = []
    for name in names:
        with suppress(ValueError):
            run_ids.append(UUID(name.partition("-")[0]))
    claims = Run.objects.by_id(workspace_id, run_ids).values_list("id", "claim_token")
    playing = {attempt_name(run_id, token) for run_id, token in claims if token}
    return [name for name in names if name not in playing]


def note_abandoned(workspace_id: UUID, run_ids: Sequence[UUID]) -> None:
    """Note the sandboxes of runs whose leases ran out, in the transaction that takes them back."""
    runs = Run.objects.by_id(workspace_id, run_ids).filter(source__in=("test", "bench"))
    for run in runs.values("id", "assistant_id", "spec_hash", "claim_token"):
        sandbox = load_spec(workspace_id, run["spec_hash"]).sandbox
        if sandbox and sandbox.url and run["claim_token"]:
            AbandonedSandbox.objects.create(
                workspace_id=workspace_id,
                assistant_id=run["assistant_id"],
                spec_hash=run["spec_hash"],
                attempt=attempt_name(run["id"], run["claim_token"]),
                due_at=timezone.now() + _SETTLING_TIME,
            )
