"""Answers with an agent that runs in the user's own process, through the client."""

from typing import Any

from engine import clock
from engine.errors import RunError
from engine.logs.steps import ModelCall
from engine.model.media import for_the_log
from engine.play.endings import Unfinished
from engine.play.tools.stubs import answer_from_stubs, rules_left
from engine.protocols.base import ModelRequest
from engine.protocols.chat.protocol import chat_messages
from engine.schema.case import Case
from engine.scrubbing import scrub_json
from engine.targets.base import Target, TargetReply, TargetRequest
from engine.targets.reported_calls import log_reported_calls
from engine.targets.reported_requests import log_reported_requests
from engine.wording import clip


class AttachedTarget(Target):
    async def reply(self, request: TargetRequest) -> TargetReply:
        context, case, turn = self.context, self.context.case, request.turn
        context.calls.prompt_sizes.add(request.messages)
        if case is None:
            raise RunError(
                "An attached agent runs in your own process, and only for tests. "
                "To call it from here, serve it and set agent.url."
            )
        if self.spec.attached_process[1] is None:
            context.warn(
                "The Spec has no agent.revision, so the gate cannot tell when the code changes."
            )
        body = await self._body(request, case)
        step = ModelCall(role="assistant", model="agent")
        step.messages = context.calls.prompts.add(step.role, for_the_log(request.messages))
        turn.steps.append(step)
        answer = await self._send(body, step)
        turn.agent_tools = answer.get("tools")
        first_call = len(turn.steps)
        log_reported_calls(turn, step, answer.get("tool_calls"))
        log_reported_requests(turn, first_call, answer.get("requests") or [])
        # The uses of stub rules are counted here, so that any process can play the next turn.
        for call in turn.steps[first_call:]:
            if call.type == "tool_call" and call.mode == "stubbed":
                uses = request.progress.stub_uses
                has_stub = answer_from_stubs(call.model_copy(), self.spec, case, uses)
                if context.sandbox and not has_stub:
                    raise RunError(
                        f"The agent's process did not ask the sandbox about {clip(call.tool)}. "
                        "Upgrade its client."
                    )
        if step.error is not None:
            raise RunError(f"The agent failed: {step.error}")
        if answer.get("waiting"):
            raise Unfinished("waiting", "The agent stopped to wait for an answer.")
        return TargetReply(step.reply)

    async def _body(self, request: TargetRequest, case: Case) -> dict[str, Any]:
        context = self.context
        rules = rules_left(self.spec, case, request.progress.stub_uses)
        media = await context.calls.media.load(request.messages)
        attached = "sandbox" in self.spec.attached_process[0]
        return {
            "conversation": context.conversation,
            "turn": request.number,
            "messages": chat_messages(ModelRequest("agent", request.messages, files=media.files)),
            "variables": context.variables,
            "stubs": case.stubs,
            "stub_rules": {tool: [rule.dump() for rule in rules[tool]] for tool in rules},
            "approve": case.approve,
            "inputs": case.inputs,
            "live_tools": [tool.id for tool in self.spec.tools if tool.case_runs == "live"],
            "sandbox": context.sandbox and {"run": context.sandbox.run, "attached": attached},
        }

    async def _send(self, body: dict[str, Any], step: ModelCall) -> dict[str, Any]:
        """Wait for the agent's answer, and log its text, time and usage in the step."""
        calls, started = self.context.calls, clock.now()
        try:
            given = await calls.environment.ask_attached(*self.spec.attached_process, body)
        except RunError as error:
            step.error = str(error)
            raise
        finally:
            step.duration_ms = elapsed = clock.milliseconds_since(started)
        answer: dict[str, Any] = scrub_json(given, calls.environment.confidential)
        if answer.get("duration_ms") is not None:
            step.duration_ms = min(elapsed, answer["duration_ms"])
        usage = answer.get("usage") or {}
        step.input_tokens = usage.get("input_tokens")
        step.output_tokens = usage.get("output_tokens")
        step.reply, step.error = answer.get("text"), answer.get("error")
        calls.count(step, waited_ms=elapsed - step.duration_ms)
        return answer
