"""Answers with an agent at an OpenAI-compatible URL, which runs its own tools."""

from typing import cast

from engine.environment import Endpoint
from engine.outbound.calls import resolve_headers
from engine.schema.spec import Agent, ModelChoice
from engine.targets.base import Target, TargetReply, TargetRequest
from engine.targets.model import accept_reply, call_model
from engine.targets.reported_calls import log_reported_calls


class HttpTarget(Target):
    async def reply(self, request: TargetRequest) -> TargetReply:
        spec, agent = self.spec, cast(Agent, self.spec.agent)
        url = str(agent.url)
        headers = resolve_headers(self.context.calls.environment, url, agent.headers)
        # A request that failed half way may have run tools, so it is not sent again.
        # Only a test repeats one, and only after a 429.
        is_test = self.context.case is not None
        endpoint = Endpoint("(agent)", url, headers, max_retries=0, backs_off=is_test)
        choice = ModelChoice.model_construct(
            model=spec.model or "agent", parameters=spec.parameters
        )
        reply = await call_model(self.context, request, choice, endpoint)
        log_reported_calls(request.turn, reply.step, reply.reported_calls)
        return accept_reply(self.context, reply)
