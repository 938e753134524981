"""Defines a claim, which is the right to play one turn, and the row locks that guard it."""

from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from assistants.models import Assistant
from engine.logs.run_log import RunLog, Spend
from engine.play.live import State
from engine.schema.content import Content
from runs.models import Conversation
from runs.production.funds import Funds
from runs.production.requests import ClientContext
from runs.production.serving import ServedVersion
from workspaces.db.lookups import owned_row
from workspaces.ids import new_id


@dataclass(frozen=True)
class NewMessage:
    content: Content
    variables: dict[str, str]
    context: ClientContext


@dataclass(frozen=True)
class AnsweredPause:
    log: RunLog
    """This is the turn's log up to the pause."""
    answer: dict[str, Any]
    by_operator: bool
    """If an operator answered, the reply is for someone other than the request's sender."""


@dataclass(frozen=True)
class TurnClaim:
    """Holds all that playing a turn needs, so that no database is read meanwhile."""

    exchange_id: UUID
    run_id: UUID
    conversation: Conversation
    served: ServedVersion
    funds: Funds
    real_tools: bool
    state: State
    input: NewMessage | AnsweredPause
    token: UUID = field(default_factory=new_id)
    """The run's result is stored only while the run still has this token."""

    @property
    def used_earlier(self) -> Spend:
        if isinstance(self.input, NewMessage):
            return Spend()
        return Spend(**self.input.log.usage.model_dump(exclude={"by_role"}))


def keep_assistant(workspace_id: UUID, *, wait: bool = True, **lookup: Any) -> Assistant:
    """Read an assistant, and delay its deletion until the transaction ends. Edits do not wait."""
    lock = "FOR KEY SHARE" if wait else "FOR KEY SHARE SKIP LOCKED"
    return owned_row(Assistant, workspace_id, lock=lock, **lookup)


def lock_conversation(workspace_id: UUID, id: UUID) -> Conversation:
    """Read a conversation, which nobody else can change until the transaction ends."""
    return owned_row(Conversation, workspace_id, lock="FOR NO KEY UPDATE", id=id)
