"""The right to play a turn: a Spec that may be served, money set aside, and a lease.

Everything here is called under the workspace's lock.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from assistants.models import Assistant, Version
from assistants.snapshots import load_spec
from engine.errors import Invalid
from engine.lint import spec_problems
from engine.log import RunLog, Spend
from engine.outbound.addresses import origin_of
from engine.play.caching import per_spec
from engine.play.live import State
from engine.play.needs import providers_used
from engine.schema.spec import Spec
from runs.leases import lease_end
from runs.models import Conversation
from runs.world import Reach
from workspaces import wallet
from workspaces.errors import Conflict
from workspaces.ids import new_id
from workspaces.lookups import owned_rows
from workspaces.models import Workspace

_problems = per_spec(spec_problems, keep=128)
_providers = per_spec(lambda spec: providers_used(spec, None), keep=128)


class WalletHeld(Exception):
    """The wallet could cover the turn, but other runs hold its money for now."""


class WalletEmpty(Conflict):
    def __init__(self, message: str) -> None:
        super().__init__(message, "wallet_empty")


@dataclass(frozen=True)
class Served:
    spec: Spec
    hash: str
    number: int | None
    reach: Reach


@dataclass(frozen=True)
class Hold:
    budget: int | None
    deposit: int
    token: UUID = field(default_factory=new_id)

    def columns(self, spec: Spec) -> dict[str, Any]:
        """Of the turn's run. Workers count it against each of these providers' caps."""
        return {
            "claim_token": self.token,
            "lease_until": lease_end(),
            "reserved": self.deposit,
            "providers": ",".join(_providers(spec)),
        }


@dataclass(frozen=True)
class Claim:
    exchange_id: UUID
    run_id: UUID
    conversation: Conversation
    served: Served
    hold: Hold
    real_tools: bool
    play: Callable[..., Awaitable[tuple[RunLog, State]]]
    """`take_turn` or `resume_turn`, lacking only its world and its listener."""
    warnings: list[str] = field(default_factory=list)
    used_earlier: Spend = field(default_factory=Spend)
    records_stored: int = 0
    for_operator: bool = False
    """An operator resumed the turn, so the reply is for someone other than the request's sender."""


def serve(workspace: Workspace, assistant: Assistant, version: str, draft_hash: str = "") -> Served:
    """What a conversation's `version` stands for now. A paused turn names its own draft."""
    reach = Reach.of(workspace)
    if version == "draft":
        number, spec_hash, origins = None, draft_hash or assistant.draft_hash, {}
    else:
        number = assistant.published_version if version == "published" else int(version)
        if number is None:
            raise Conflict(
                "Nothing is published yet. Publish the draft, or ask for the version draft.",
                "not_published",
            )
        found = owned_rows(
            Version,
            workspace.id,
            only=("hash", "origins"),
            assistant_id=assistant.id,
            number=number,
        )
        if not found:
            raise Invalid.at("version", f"There is no version {number}.")
        spec_hash, origins = found[0].hash, found[0].origins

    spec = load_spec(workspace.id, spec_hash)
    if spec.agent and spec.agent.attached:
        raise Conflict(
            "This assistant is an attached agent, which runs in its owner's process and only for "
            "tests. Call it there, or serve it at a URL and set agent.url.",
            "attached_agent",
        )
    if number is None and (problems := _problems(spec)):
        listed = " ".join(map(str, problems[:10]))
        raise Conflict(f"The draft cannot run. {listed}", "draft_problems")
    for name, origin in origins.items():
        provider = reach.providers.get(name)
        if provider is None or origin_of(provider.base_url) != origin:
            raise Conflict(
                f'The provider "{name}" {"has moved to another server" if provider else "is gone"} '
                f"since version {number} was published. Put it back, or test and publish again.",
                "provider_moved",
            )
    return Served(spec, spec_hash, number, reach)


def set_money_aside(assistant: Assistant, spec: Spec, *, charged: int = 0) -> Hold:
    """The part of the turn's budget that it has not been `charged` yet."""
    purse = wallet.wallet_of(assistant.workspace_id)
    budget = wallet.run_budget(purse, assistant.run_budget)
    if purse is None or budget is None or not _providers(spec):
        return Hold(budget, 0)
    deposit = max(1, budget - charged)
    if reason := wallet.shortfall(purse, deposit):
        raise WalletEmpty(reason)
    if purse.balance - purse.reserved < deposit:
        raise WalletHeld
    wallet.reserve(assistant.workspace_id, deposit)
    return Hold(budget, deposit)
