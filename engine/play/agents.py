"""Outside agents run their own tools. We hand them the conversation, and log what they report."""

from typing import Any

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from engine import clock
from engine.environment import Endpoint
from engine.errors import RunError
from engine.logs.run_log import Turn
from engine.logs.steps import ModelCall, ToolCall
from engine.model.media import Media, by_reference
from engine.outbound.calls import resolve_headers
from engine.play.context import PlayContext
from engine.play.endings import Unfinished
from engine.play.history import Message, read_arguments
from engine.play.stubs import answer_from_stubs, rules_left
from engine.schema.case import Case
from engine.schema.spec import Agent, ModelChoice, Spec
from engine.scrubbing import scrub_json


class _Reported(BaseModel):
    name: str = Field(min_length=1)
    arguments: Any = None
    result: Any = None
    error: str | None = None
    stubbed: bool = False


_REPORT = TypeAdapter(list[_Reported])


def check_case(spec: Spec, case: Case) -> None:
    """Refuse a case that would mean something else with this agent than it says."""
    if spec.agent is None or case.replies is not None:
        return
    if spec.agent.attached and case.test_type == "streaming":
        raise RunError(
            "An attached agent answers in whole turns, so it cannot run a streaming case. "
            "Use test_type: runner."
        )
    if spec.agent.url and (case.stubs or case.stub_rules or spec.stub_rules):
        raise RunError(
            "An agent at a URL runs its own tools for real, so stubs cannot apply. "
            "Remove stubs and stub_rules, or attach the agent through the client."
        )


def choice_of(spec: Spec) -> ModelChoice:
    return ModelChoice.model_construct(model=spec.model or "agent", parameters=spec.parameters)


def endpoint_of(context: PlayContext, agent: Agent) -> Endpoint:
    url = str(agent.url)
    headers = resolve_headers(context.calls.environment, url, agent.headers)
    # A request that failed half way may have run tools, so it is not sent again.
    return Endpoint(name="(agent)", base_url=url, headers=headers, max_retries=0)


async def ask_attached(
    context: PlayContext, turn: Turn, messages: list[Message], *, number: int, uses: dict[str, int]
) -> str | None:
    """`uses` counts the stub rules' answers here, so that any process can play the next turn."""
    spec, case, environment = context.spec, context.case, context.calls.environment
    if case is None or spec.agent is None:
        raise RunError(
            "An attached agent runs in your own process, and only for tests. "
            "To call it from here, serve it and set agent.url."
        )
    if spec.agent.revision is None:
        context.warn(
            "The Spec has no agent.revision, so the gate cannot tell when the code changes."
        )
    rules = rules_left(spec, case, uses)
    request = {
        "conversation": context.conversation,
        "turn": number,
        "messages": (await Media(environment).prompt(messages)).sent,
        "variables": context.variables,
        "stubs": case.stubs,
        "stub_rules": {tool: [rule.dump() for rule in rules[tool]] for tool in rules},
        "live_tools": [tool.id for tool in spec.tools if tool.case_runs == "live"],
    }
    step = ModelCall(role="assistant", model="agent")
    step.messages = context.calls.prompts.add(step.role, by_reference(messages))
    turn.steps.append(step)
    started = clock.now()
    try:
        given = await environment.attached_turn(spec.agent.revision, request)
    except RunError as error:
        step.error = str(error)
        raise
    finally:
        step.duration_ms = elapsed = clock.milliseconds_since(started)
    answer = scrub_json(given, environment.confidential)
    if answer.get("duration_ms") is not None:
        step.duration_ms = min(elapsed, answer["duration_ms"])
    usage = answer.get("usage") or {}
    step.input_tokens, step.output_tokens = usage.get("input_tokens"), usage.get("output_tokens")
    step.reply, step.error = answer.get("text"), answer.get("error")
    turn.agent_tools = answer.get("tools")
    context.calls.count(step, waited_ms=elapsed - step.duration_ms)
    first_call = len(turn.steps)
    log_reported_calls(turn, step, answer.get("tool_calls"))
    for call in turn.steps[first_call:]:
        if call.type == "tool_call" and call.mode == "stubbed":
            answer_from_stubs(call.model_copy(), spec, case, uses)
    if step.error is not None:
        raise RunError(f"The agent failed: {step.error}")
    if answer.get("waiting"):
        raise Unfinished("waiting", "The agent stopped to wait for an answer.")
    return step.reply


def log_reported_calls(turn: Turn, step: ModelCall, report: Any) -> None:
    step.calls_unreported = report is None
    try:
        reported = _REPORT.validate_python([] if report is None else report)
    except ValidationError:
        # Ignoring it would let `not_called` pass on a call that was made.
        raise RunError(
            "The agent's report of its tool calls cannot be read. "
            "It must be a list of {name, arguments, result, error}."
        ) from None
    turn.steps += (
        ToolCall(
            id=f"reported_{number}",
            tool=each.name,
            arguments=_as_object(each.arguments),
            status="ok" if each.error is None else "error",
            mode="stubbed" if each.stubbed else "reported",
            result=each.result,
            error=each.error,
        )
        for number, each in enumerate(reported, start=len(turn.steps))
    )


def _as_object(arguments: Any) -> Any:
    if isinstance(arguments, str):
        return read_arguments(arguments)
    return {} if arguments is None else arguments
