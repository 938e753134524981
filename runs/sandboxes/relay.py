"""Passes an attached agent's tool call on to a sandbox at a URL.

The server makes the call, so the sandbox's secrets never reach the agent's process.
"""

from dataclasses import dataclass
from typing import Any
from uuid import UUID

from assistants.snapshots import load_spec
from engine.errors import RunError
from engine.play.tools.sandbox import UrlSandbox
from engine.schema.base import Json, Label, Strict
from engine.schema.sandboxes import Sandbox
from runs.environment import WorkspaceEnvironment, WorkspaceResources
from runs.models import AgentTurn, Attachment, Run
from runs.production.running import running_turns
from workspaces.errors import Conflict


class SandboxCall(Strict):
    turn: UUID
    """The agent makes the call during this turn, which it has not yet answered."""
    tool: Label
    arguments: Json = None


@dataclass(frozen=True)
class RelayedCall:
    resources: WorkspaceResources
    sandbox: Sandbox
    attempt: str
    call: SandboxCall

    async def send(self) -> dict[str, Any]:
        environment = WorkspaceEnvironment(self.resources, running_turns.outbound)
        sandbox = UrlSandbox(environment, self.sandbox, self.attempt)
        try:
            return await sandbox.call(self.call.tool, self.call.arguments)
        except RunError as error:
            return {"failure": str(error)}


def prepare_call(attachment: Attachment, call: SandboxCall) -> RelayedCall:
    """Find the sandbox of a turn that this process is playing, or raise `Conflict`."""
    workspace_id = attachment.workspace_id
    turns = AgentTurn.objects.by_id(workspace_id, [call.turn])
    turn = turns.filter(taken_by=attachment.id, answered=False).first()
    run = Run.objects.by_id(workspace_id, [turn.run_id]).first() if turn else None
    if turn is None or run is None:
        raise Conflict(
            "This process is not playing that turn, or the run has ended.", "not_playing"
        )
    sandbox, named = load_spec(workspace_id, run.spec_hash).sandbox, turn.request.get("sandbox")
    if not (named and sandbox and sandbox.url):
        raise Conflict("That turn has no sandbox at a URL.", "no_sandbox")
    return RelayedCall(WorkspaceResources.of(attachment.workspace), sandbox, named["run"], call)
