"""Answers with an agent at a URL that takes and gives JSON of its own shape.

Values go into the request as data, after it has been parsed, so no text can change its shape.
"""

from typing import Any, cast

import orjson

from engine import clock
from engine.comparison.matching import MISSING
from engine.errors import RunError
from engine.formats.json_text import read_json
from engine.logs.steps import Attempt, ModelCall
from engine.model.media import for_the_log
from engine.outbound import OutboundError, Response
from engine.outbound.calls import request_json
from engine.pacing.agent_backoff import AgentBackoff
from engine.protocols.base import ModelRequest
from engine.protocols.chat.protocol import chat_messages
from engine.protocols.failures import refusal
from engine.schema.case import Case
from engine.schema.content import text_of
from engine.schema.spec import Agent
from engine.scrubbing import scrub, scrub_json
from engine.targets.base import Target, TargetReply, TargetRequest
from engine.targets.model import warn_of_blanks
from engine.targets.reported_calls import log_reported_calls
from engine.templates import PLACEHOLDER, render
from engine.wording import quote, show

_TIMEOUT_SECONDS = 120


class JsonHttpTarget(Target):
    @property
    def _agent(self) -> Agent:
        return cast(Agent, self.spec.agent)

    def check_case(self, case: Case) -> None:
        super().check_case(case)
        used = self._agent.placeholders
        if "messages" in used:
            return
        if any(entry.role == "assistant" for entry in case.script):
            raise RunError(
                "The case gives replies as history, which this agent would never see. "
                "Remove them, or put {{messages}} in agent.request."
            )
        if "conversation_id" not in used and (len(case.asked) > 1 or case.simulated_scenario):
            self.context.warn(
                "agent.request has neither {{messages}} nor {{conversation_id}}, so the agent "
                "gets each message without the ones before it."
            )

    async def reply(self, request: TargetRequest) -> TargetReply:
        calls, agent = self.context.calls, self._agent
        calls.prompt_sizes.add(request.messages)
        payload = _fill(agent.request, await self._values(request))
        step = ModelCall(role="assistant", provider="(agent)", model="agent", calls_unreported=True)
        step.messages = calls.prompts.add(step.role, for_the_log(request.messages))
        request.turn.steps.append(step)
        try:
            answer = await self._send(payload, step)
            report = _at(answer, agent.tool_calls) if agent.tool_calls else MISSING
            log_reported_calls(request.turn, step, None if report is MISSING else report)
            reply = _at(answer, agent.reply) if agent.reply else answer
            if reply is MISSING:
                raise RunError(
                    f"The agent's answer has nothing at {agent.reply}, which agent.reply names. "
                    f"It answered: {show(answer)}"
                )
            if agent.reply and isinstance(reply, bool):  # As text it would pass every ban.
                raise RunError(
                    f"The agent's answer has {show(reply)} at {agent.reply}, and no text. If that "
                    "is the reply, let agent.reply name the object around it, and check a path."
                )
        except RunError as error:
            step.error = str(error)
            raise
        if _is_hollow(reply):  # As text such as "[]" it would pass every ban.
            reply = None
        is_text = reply is None or isinstance(reply, str)
        step.reply = reply if is_text else orjson.dumps(reply).decode()
        warn_of_blanks(self.context, step.reply)
        return TargetReply(step.reply)

    async def _values(self, request: TargetRequest) -> dict[str, Any]:
        context, turn = self.context, request.turn
        content = turn.redacted or turn.content
        own: dict[str, Any] = {"message": text_of(content), "conversation_id": context.conversation}
        if "messages" in self._agent.placeholders:
            files = (await context.calls.media.load(request.messages)).files
            own["messages"] = chat_messages(ModelRequest("agent", request.messages, files=files))
        elif any(part.type != "text" for part in content):
            raise RunError(
                "The message holds media, which {{message}} cannot carry. "
                "Put {{messages}} in agent.request."
            )
        return context.variables | own

    async def _send(self, payload: Any, step: ModelCall) -> Any:
        """Post the request. A failed one may have run tools, so only a test's 429 is repeated."""
        calls, backoff = self.context.calls, AgentBackoff()
        confidential = calls.environment.confidential
        try:
            response = await self._post(payload, step)
            while response.status == 429 and self.context.case is not None:
                if not (error := refusal(response, confidential)).rate_limited:
                    break
                step.attempts[-1].error = str(error)
                await backoff.wait(error, error.retry_after)
                response = await self._post(payload, step)
        finally:
            refused_ms = sum(each.duration_ms or 0 for each in step.attempts[:-1])
            calls.count(step, waited_ms=round(backoff.waited * 1000) + refused_ms)
        text = scrub(response.text, confidential)
        if not 200 <= response.status < 300:
            raise RunError(f"The agent answered with status {response.status}: {quote(text)}")
        try:
            return scrub_json(read_json(text), confidential)
        except ValueError:
            return text

    async def _post(self, payload: Any, step: ModelCall) -> Response:
        agent, started = self._agent, clock.now()
        step.attempts.append(attempt := Attempt())
        try:
            response = await request_json(
                self.context.calls.environment,
                "POST",
                str(agent.url),
                headers=agent.headers,
                payload=payload,
                timeout=_TIMEOUT_SECONDS,
            )
        except OutboundError as error:
            raise RunError(f"The call to the agent failed. {error}") from None
        finally:
            step.duration_ms = attempt.duration_ms = clock.milliseconds_since(started)
        attempt.status = response.status
        return response


def _is_hollow(value: Any) -> bool:
    """Say whether a value is an empty object, or a list of only nulls, blank texts and such."""
    if not isinstance(value, list):
        return bool(value == {})
    return all(
        each is None or (isinstance(each, str) and not each.strip()) or _is_hollow(each)
        for each in value
    )


def _fill(template: Any, values: dict[str, Any]) -> Any:
    """Fill the texts in a JSON value. A text that is one placeholder becomes that value."""
    if isinstance(template, dict):
        return {key: _fill(item, values) for key, item in template.items()}
    if isinstance(template, list):
        return [_fill(item, values) for item in template]
    if not isinstance(template, str):
        return template
    if (whole := PLACEHOLDER.fullmatch(template)) and whole[1] in values:
        return values[whole[1]]
    return render(template, values, what="agent's request")


def _at(value: Any, path: str) -> Any:
    """Follow a dotted path, in which a number indexes a list and -1 is its last item."""
    for key in path.split("."):
        if isinstance(value, dict) and key in value:
            value = value[key]
        elif isinstance(value, list) and key.removeprefix("-").isdecimal():
            if not -len(value) <= int(key) < len(value):
                return MISSING
            value = value[int(key)]
        else:
            return MISSING
    return value
