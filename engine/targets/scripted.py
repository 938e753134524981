"""Answers with a case's `replies`, in order, so that guards and checks run with no model."""

from engine.logs.steps import ModelCall
from engine.model.media import for_the_log
from engine.play.context import PlayContext
from engine.play.endings import Unfinished
from engine.schema.case import Case
from engine.targets.base import Target, TargetReply, TargetRequest


class ScriptedTarget(Target):
    def __init__(self, context: PlayContext, replies: list[str]) -> None:
        super().__init__(context)
        self._replies = replies

    def check_case(self, case: Case) -> None:
        """Accept any case, since the Spec's own target is never asked."""

    async def reply(self, request: TargetRequest) -> TargetReply:
        context, count = self.context, len(self._replies)
        context.calls.prompt_sizes.add(request.messages)
        if context.replies_used == count:
            reason = (
                f"The run asked for reply {count + 1}, but replies holds only {count}."
                if count
                else "A message got through to the model, but replies: [] allows no model call."
            )
            raise Unfinished("no_reply", reason, fails=True)
        text = self._replies[context.replies_used]
        context.replies_used += 1
        context.log.stand_in = True
        step = ModelCall(role="assistant", stand_in=True, reply=text)
        step.messages = context.calls.prompts.add(step.role, for_the_log(request.messages))
        step.input_tokens = step.output_tokens = step.cost = 0
        request.turn.steps.append(step)
        return TargetReply(text)
