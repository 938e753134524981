"""Makes a run's model calls. Each is logged before it starts, and paid for however it ends."""

import asyncio
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import uuid4

from engine import clock
from engine.environment import Endpoint, RunEnvironment
from engine.errors import RunError
from engine.logs.prompts import PromptTree
from engine.logs.run_log import Usage
from engine.logs.steps import ModelCall, RequestedCall, Step
from engine.messages import (
    AssistantMessage,
    Message,
    ToolDefinition,
    UserMessage,
    read_arguments,
    to_stored,
)
from engine.model.attempts import Sender
from engine.model.bounds import ReplyBound
from engine.model.budget import Spending, most_input_tokens, no_price
from engine.model.media import MediaLoader, for_the_log
from engine.model.prices import Rates, rates_for
from engine.model.prompt_sizes import PromptSizes
from engine.outbound import OutboundError
from engine.protocols.base import ModelProtocol, ModelRequest, Reader
from engine.protocols.embeddings import EMBEDDINGS, EmbeddingsReader
from engine.protocols.failures import ProviderError
from engine.protocols.registry import PROTOCOLS
from engine.protocols.reply_buffer import (
    PartialToolCall,
    ReplyBuffer,
    TokenCounts,
    split_unopened_reasoning,
)
from engine.schema.spec import ModelChoice, Role
from engine.scrubbing import scrub

# This keeps an answer of long vectors within the limit on a reply's size.
_TEXTS_PER_EMBEDDING_CALL = 12
_WORD = re.compile(r"\S+\s*|\s+")


@dataclass(slots=True)
class ModelReply:
    step: ModelCall
    """This is the call as it is logged, with the text and the tool calls as they were written."""
    message: AssistantMessage
    """This is the reply as it joins the history."""
    reported_calls: Any = None
    """An agent lists here the tool calls that it made itself."""

    @property
    def text(self) -> str | None:
        return self.step.reply


class Calls:
    def __init__(
        self, environment: RunEnvironment, budget: int | None = None, spent: Usage | None = None
    ) -> None:
        self.environment = environment
        # These providers and models refused an answer's schema during this run.
        self.without_formats: set[tuple[str | None, str | None]] = set()
        self.prompt_sizes = PromptSizes()
        self.prompts = PromptTree()
        self._spending = Spending(budget, spent)
        self.media = MediaLoader(environment)
        self._waited = 0.0
        # Under a budget calls take turns, so that two cannot both count on the same money.
        self._one_at_a_time = nullcontext() if budget is None else asyncio.Lock()

    @property
    def waited_ms(self) -> int:
        """Return the time that the calls spent in line or between attempts."""
        return round(self._waited * 1000)

    def count(self, step: ModelCall, *, waited_ms: int = 0) -> None:
        """Add a call that was made elsewhere to the usage, and its time in line to `waited_ms`."""
        self._spending.add(step)
        self._waited += waited_ms / 1000

    def usage(self) -> Usage:
        return self._spending.usage()

    async def chat(
        self,
        role: Role,
        choice: ModelChoice,
        messages: Sequence[Message],
        steps: list[Step],
        *,
        tools: Sequence[ToolDefinition] = (),
        answer_schema: dict[str, Any] | None = None,
        stream: bool = False,
        on_text: Callable[[str], None] | None = None,
        endpoint: Endpoint | None = None,
    ) -> ModelReply:
        """Ask a model. `endpoint` is an agent or a stand-in, which no budget of ours pays for."""
        self.prompt_sizes.add(messages)
        step = ModelCall(
            role=role,
            provider=endpoint.name if endpoint else choice.provider,
            model=choice.model,
        )
        logged = for_the_log(messages)
        step.messages = self.prompts.add(role, logged)
        with _logged(step, steps):
            server = endpoint or self._endpoint(role, choice)
            media = await self.media.load(messages)
            secrets = self.environment.confidential
            if server.script:
                scripted = server.script(messages, tools)
                return self._stand_in(scripted, step, stream, ReplyBuffer(secrets, on_text))
            protocol = await self._protocol_of(server)
            model = choice.model or "agent"
            body = protocol.body(
                ModelRequest(
                    model, messages, choice.parameters, tools, media.files, answer_schema, stream
                )
            )
            sender = Sender(
                self.environment,
                server,
                step,
                protocol,
                body,
                lambda: protocol.reader(body, ReplyBuffer(secrets, on_text), secrets),
            )
            most = TokenCounts(0, protocol.reply_limit(choice.parameters) or 0)
            if self._spending.budget is not None:
                most = TokenCounts(most_input_tokens(body, logged) + media.tokens, most.output)
            try:
                await self._pay_for(sender, step, None if endpoint else server, most, protocol)
            except ProviderError as error:
                if advice := "" if endpoint else protocol.advice(error):
                    error.args = (f"{error} {advice}",)
                elif media.kinds and error.status in (400, 415, 422, 500):
                    kinds = ", ".join(media.kinds)
                    error.args = (f"{error} The model may not take parts of type {kinds}.",)
                raise
            finally:
                reader: Reader = sender.reader
                started_at = sender.started_at if stream else None
                _record(step, reader.reply, reader.reasoning(), started_at, secrets)
        message = _as_history(step)
        message.provider_state = reader.provider_state()
        return ModelReply(step, message, reader.reported_calls())

    async def embed(
        self, choice: ModelChoice, texts: list[str], steps: list[Step]
    ) -> list[list[float]]:
        vectors = []
        for start in range(0, len(texts), _TEXTS_PER_EMBEDDING_CALL):
            batch = texts[start : start + _TEXTS_PER_EMBEDDING_CALL]
            vectors += await self._embed_batch(choice, batch, steps)
        return vectors

    async def _embed_batch(
        self, choice: ModelChoice, texts: list[str], steps: list[Step]
    ) -> list[list[float]]:
        step = ModelCall(
            role="embeddings",
            provider=choice.provider,
            model=choice.model,
            messages=to_stored([UserMessage(text) for text in texts]),
        )
        with _logged(step, steps):
            server = self._endpoint("embeddings", choice)
            if server.script:
                raise RunError("A stand-in has no embeddings. Give the Spec a real provider.")
            secrets = self.environment.confidential
            body = EMBEDDINGS.body(choice, texts)
            new_reader = partial(EmbeddingsReader, len(texts), secrets)
            sender = Sender(self.environment, server, step, EMBEDDINGS, body, new_reader)
            most = TokenCounts(most_input_tokens(body, list(step.messages)), 0)
            await self._pay_for(sender, step, server, most)
        return sender.reader.vectors

    async def _protocol_of(self, server: Endpoint) -> ModelProtocol:
        protocol, waiting_since = PROTOCOLS[server.protocol], clock.now()
        await protocol.load()
        self._waited += clock.now() - waiting_since
        return protocol

    def _endpoint(self, role: Role, choice: ModelChoice) -> Endpoint:
        if choice.provider is None or choice.model is None:
            raise RunError(f"There is no {role} model. Set {role}.provider and {role}.model.")
        return self.environment.endpoint(choice.provider)

    def _stand_in(
        self, scripted: AssistantMessage, step: ModelCall, stream: bool, reply: ReplyBuffer
    ) -> ModelReply:
        started_at, text = clock.now(), scripted.text or ""
        for piece in _WORD.findall(text) if stream else [text]:
            reply.add_text(piece)
        for call in scripted.tool_calls:
            reply.add_tool_call(PartialToolCall(call.id, call.name, [call.arguments]))
        reply.end()
        reply.finish_reason = "tool_calls" if reply.tool_calls else "stop"
        _record(step, reply, "", started_at if stream else None, self.environment.confidential)
        step.stand_in = True
        step.input_tokens = step.output_tokens = step.cost = 0
        self.count(step)
        return ModelReply(step, _as_history(step))

    async def _pay_for(
        self,
        sender: Sender[Any],
        step: ModelCall,
        provider: Endpoint | None,
        most: TokenCounts,
        protocol: ModelProtocol | None = None,
    ) -> None:
        """Make the call if the most that it can use fits the budget, and charge what it used.

        `protocol` is given for a call that writes a reply, whose length may need a bound.
        """
        limited = provider is not None and self._spending.budget is not None
        waiting_since = clock.now()
        rates = await rates_for(provider, step.model or "") if provider else None
        async with self._one_at_a_time:
            self._waited += clock.now() - waiting_since
            bound = None
            if provider and limited:
                if rates is None:
                    raise no_price(step)
                asked = rates.for_call(sender.body)
                if protocol and not most.output:
                    if covered := self._covered_reply(protocol, sender, step, asked, most.input):
                        bound = ReplyBound(provider, protocol, sender.body, covered)
                else:
                    self._spending.require(asked.at_most(most), step)
            try:
                await sender.send(bound)
            except (ProviderError, OutboundError) as error:
                _name_the_server(error, step, provider)
                raise
            finally:
                self._waited += sender.waited
                _charge(step, sender, rates, most if limited else None, bound)
                self.count(step)
        if bound:
            bound.remember()
            if bound.cut(sender.reader.reply.finish_reason, sender.reader.reply.tokens):
                raise self._spending.reply_cut(step, bound.tokens)

    def _covered_reply(
        self, protocol: ModelProtocol, sender: Sender[Any], step: ModelCall, rates: Rates, size: int
    ) -> int | None:
        """Return the reply's tokens that the budget covers after the prompt, or None if free."""
        lowest = protocol.lowest_limit(sender.body)
        self._spending.require(rates.at_most(TokenCounts(size, lowest)), step)
        covered = rates.output_covered(self._spending.left, size)
        return None if covered is None else max(lowest, covered)


@contextmanager
def _logged(step: ModelCall, steps: list[Step]) -> Iterator[None]:
    steps.append(step)
    try:
        yield
    except RunError as error:
        step.error = str(error)
        raise
    except asyncio.CancelledError:
        step.error = "The call was stopped before it finished."
        raise
    finally:
        step.duration_ms = sum(each.duration_ms for each in step.attempts if each.status != 429)


def _name_the_server(error: RunError, step: ModelCall, provider: Endpoint | None) -> None:
    who = f'the provider "{provider.name}"' if provider else "the agent"
    tries = f" after {len(step.attempts)} attempts" if len(step.attempts) > 1 else ""
    error.args = (f"The call to {who} failed{tries}. {error}",)
    if provider and isinstance(error, ProviderError) and error.lasting:
        error.refusing_provider = provider.name


def _charge(
    step: ModelCall,
    sender: Sender[Any],
    rates: Rates | None,
    estimate: TokenCounts | None,
    bound: ReplyBound | None,
) -> None:
    reply: ReplyBuffer = sender.reader.reply
    if rates is not None and rates.variants:
        # The answer names the tier that served the call, which may not be the one asked for.
        rates = rates.for_call(sender.body | reply.price_context)
    tokens = reply.tokens if sender.billable else TokenCounts(0, 0)
    if tokens is not None:
        step.input_tokens, step.output_tokens = tokens.input, tokens.output
        if rates is not None:
            step.cost = rates.cost(tokens) if sender.billable else 0
    elif rates is not None and estimate is not None:
        # Without max_tokens the estimate left the reply out, so its length stands in.
        written = min(reply.size, bound.tokens) if bound else reply.size
        step.cost = rates.cost(TokenCounts(estimate.input, estimate.output or written))
        step.estimated = True


def _record(
    step: ModelCall,
    reply: ReplyBuffer,
    reasoning: str,
    stream_started_at: float | None,
    secrets: Sequence[str],
) -> None:
    """Log what the model said, or as much as came before the call failed."""
    reply.stop()
    step.finish_reason = reply.finish_reason
    text = "".join(reply.text)
    # A judge's words stay whole: what precedes the tag may show that the rest is a quotation.
    if not reasoning and step.role != "judge":
        reasoning, text = split_unopened_reasoning(text)
    if text:
        step.reply = scrub(text, secrets)
    if reasoning:
        step.reasoning = scrub(reasoning, secrets)
    if stream_started_at is not None and reply.first_token_at is not None:
        step.first_token_ms = round((reply.first_token_at - stream_started_at) * 1000)
    for written in reply.tool_calls:
        call = RequestedCall(
            id=scrub(written.id, secrets) or f"call_{uuid4().hex[:24]}",
            name=scrub(written.name, secrets),
            arguments=scrub("".join(written.arguments), secrets),
        )
        step.tool_calls.append(call)


def _as_history(step: ModelCall) -> AssistantMessage:
    """Make the message for the history, where unreadable arguments would fail later calls."""
    calls = [
        call
        if call.arguments.strip() and isinstance(read_arguments(call.arguments), dict)
        else call.model_copy(update={"arguments": "{}"})
        for call in step.tool_calls
    ]
    return AssistantMessage(step.reply or (None if calls else ""), calls)
