"""Defines what a caller learns of a turn, which holds no prompt and no tool's result."""

from typing import Literal, Self
from uuid import UUID

from engine.logs.run_log import Pending, RunLog, Spend, Usage
from engine.logs.steps import Logged, ModelCall
from engine.protocols.finish_reasons import FILTERED
from workspaces.actors import Actor

CUT_OFF = (
    "The server stopped during this turn. It was not played again, since its tools may have acted."
)
HUNG_UP = (
    "The caller hung up during this turn. It was not played again, since its tools may have acted."
)


class Failure(Logged):
    code: str
    reason: str


class TurnResult(Logged):
    """Holds a reply, a pause or a failure. It is stored, so a repeated request gets it again."""

    run: UUID
    conversation_id: UUID
    content: str | None = None
    final_action: Literal["answered", "blocked"] | None = None
    pending: Pending | None = None
    failure: Failure | None = None
    usage: Usage = Usage()
    """This is the whole turn's usage so far, without its evaluations."""
    used_earlier: Spend = Spend()
    """This is the part of `usage` from before the last pause."""
    truncated: bool = False
    """The reply ends at the model's token limit."""
    filtered: bool = False
    """The failure is that the provider's content filter stopped the reply."""

    @classmethod
    def of(cls, log: RunLog, run: UUID, conversation_id: UUID, code: str | None = None) -> Self:
        result = cls(run=run, conversation_id=conversation_id, usage=log.usage)
        if log.pending:
            result.pending = log.pending
        elif log.ending == "completed":
            turn = log.turns[-1]
            result.content, result.final_action = turn.reply, turn.final_action
            calls = [s for s in turn.steps if isinstance(s, ModelCall) and s.role == "assistant"]
            result.truncated = any(
                call.finish_reason == "length" and call.reply == turn.reply for call in calls[-1:]
            )
        else:
            result.failure = Failure(code=code or _code(log), reason=log.reason)
            asked = [call for call in log.model_calls() if call.role == "assistant"]
            result.filtered = any(call.finish_reason == FILTERED for call in asked[-1:])
        return result

    def failure_for(self, actor: Actor) -> Failure | None:
        """Return the failure, hiding its reason from an actor without `read`: it may quote the
        prompt.
        """
        if self.failure and self.failure.code == "turn_failed" and "read" not in actor.scopes:
            reason = f"The assistant could not answer. The log of run {self.run} has the cause."
            return Failure(code=self.failure.code, reason=reason)
        return self.failure


def _code(log: RunLog) -> str:
    if log.ending in ("no_reply", "step_limit"):
        return log.ending
    return log.error_code or "turn_failed"
