"""The model calls of one run. Each is logged before it starts, and paid for however it ends."""

import asyncio
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from engine import clock
from engine.environment import Endpoint, RunEnvironment
from engine.errors import RunError
from engine.logs.prompts import PromptTree
from engine.logs.run_log import Usage
from engine.logs.steps import ModelCall, RequestedCall, Step
from engine.model import wire
from engine.model.answer import Answer, Tokens, split_unopened_reasoning
from engine.model.attempts import Exchange
from engine.model.bounds import ReplyBound
from engine.model.budget import Spending, most_input_tokens, no_price
from engine.model.failures import ProviderError
from engine.model.media import Media, by_reference
from engine.model.prices import Rates, rates_for
from engine.model.prompt_sizes import PromptSizes
from engine.outbound import OutboundError
from engine.schema.spec import ModelChoice, Role
from engine.scrubbing import scrub

# Keeps an answer of long vectors within the limit on a reply's size.
_TEXTS_PER_EMBEDDING_CALL = 12
_WORD = re.compile(r"\S+\s*|\s+")


@dataclass(slots=True)
class Reply:
    text: str | None
    tool_calls: list[RequestedCall]
    message: dict[str, Any]
    """To append to the history."""
    step: ModelCall


class Calls:
    def __init__(
        self, environment: RunEnvironment, budget: int | None = None, spent: Usage | None = None
    ) -> None:
        self.environment = environment
        # The providers and models that refused a `response_format` during this run.
        self.without_formats: set[tuple[str | None, str | None]] = set()
        self.prompt_sizes = PromptSizes()
        self.prompts = PromptTree()
        self._spending = Spending(budget, spent)
        self._media = Media(environment)
        self._waited = 0.0
        # Under a budget calls take turns, so that two cannot both count on the same money.
        self._turn = nullcontext() if budget is None else asyncio.Lock()

    @property
    def waited_ms(self) -> int:
        """Time spent in line or backing off."""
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
        messages: list[dict[str, Any]],
        steps: list[Step],
        *,
        tools: Sequence[dict[str, Any]] = (),
        response_format: dict[str, Any] | None = None,
        stream: bool = False,
        on_text: Callable[[str], None] | None = None,
        endpoint: Endpoint | None = None,
    ) -> Reply:
        """Ask a model. `endpoint` is an agent or a stand-in, which no budget of ours pays for."""
        self.prompt_sizes.add(messages)
        step = ModelCall(
            role=role,
            provider=endpoint.name if endpoint else choice.provider,
            model=choice.model,
        )
        logged = by_reference(messages)
        step.messages = self.prompts.add(role, logged)
        with _logged(step, steps):
            server = endpoint or self._endpoint(role, choice)
            prompt = await self._media.prompt(messages)
            request = wire.chat_request(
                choice, prompt.sent, tools=tools, response_format=response_format, stream=stream
            )
            secrets = self.environment.confidential
            exchange = Exchange(
                self.environment,
                server,
                step,
                lambda: wire.ChatReader(Answer(secrets, on_text), secrets),
            )
            try:
                if server.script:
                    self._stand_in(server.script(request), exchange, step, stream)
                else:
                    most = Tokens(0, wire.output_limit(request) or 0)
                    if self._spending.budget is not None:
                        size = most_input_tokens(request, logged) + prompt.media_tokens
                        most = Tokens(size, most.output)
                    provider = None if endpoint else server
                    await self._pay_for(exchange, wire.CHAT, request, step, provider, most)
            except ProviderError as error:
                if prompt.media_kinds and error.status in (400, 415, 422, 500):
                    kinds = ", ".join(prompt.media_kinds)
                    error.args = (f"{error} The model may not take parts of type {kinds}.",)
                raise
            finally:
                _record(step, exchange, stream, secrets)
        return Reply(step.reply, step.tool_calls, exchange.reader.history_message(step), step)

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
            messages=[{"role": "user", "content": text} for text in texts],
        )
        with _logged(step, steps):
            server = self._endpoint("embeddings", choice)
            if server.script:
                raise RunError("A stand-in has no embeddings. Give the Spec a real provider.")
            secrets = self.environment.confidential
            exchange = Exchange(
                self.environment, server, step, lambda: wire.EmbeddingsReader(len(texts), secrets)
            )
            request = wire.embeddings_request(choice, texts)
            most = Tokens(most_input_tokens(request, list(step.messages)), 0)
            await self._pay_for(exchange, wire.EMBEDDINGS, request, step, server, most)
        return exchange.reader.vectors

    def _endpoint(self, role: Role, choice: ModelChoice) -> Endpoint:
        if choice.provider is None or choice.model is None:
            raise RunError(f"There is no {role} model. Set {role}.provider and {role}.model.")
        return self.environment.endpoint(choice.provider)

    def _stand_in(
        self,
        message: dict[str, Any],
        exchange: Exchange[wire.ChatReader],
        step: ModelCall,
        stream: bool,
    ) -> None:
        reader, exchange.started_at = exchange.reader, clock.now()
        text = message.get("content") or ""
        for piece in _WORD.findall(text) if stream else [text]:
            reader.answer.add_text(piece)
        reader.read_message({**message, "content": None})
        reader.answer.end()
        reader.answer.finish_reason = "tool_calls" if reader.answer.tool_requests else "stop"
        step.stand_in = True
        step.input_tokens = step.output_tokens = step.cost = 0
        self.count(step)

    async def _pay_for(
        self,
        exchange: Exchange[Any],
        path: str,
        request: dict[str, Any],
        step: ModelCall,
        provider: Endpoint | None,
        most: Tokens,
    ) -> None:
        """Make the call if the most that it can use fits the budget, and charge what it used."""
        limited = provider is not None and self._spending.budget is not None
        waiting_since = clock.now()
        rates = await rates_for(provider, step.model or "") if provider else None
        async with self._turn:
            self._waited += clock.now() - waiting_since
            bound = None
            if provider and limited:
                if rates is None:
                    raise no_price(step)
                if path == wire.CHAT and not most.output:
                    bound = self._bound(provider, request, step, rates, most.input)
                else:
                    self._spending.require(rates.cost(most), step)
            try:
                await exchange.send(path, request, bound)
            except (ProviderError, OutboundError) as error:
                _blame(error, step, provider)
                raise
            finally:
                self._waited += exchange.waited
                _charge(step, exchange, rates, most if limited else None, bound)
                self.count(step)
        if bound:
            bound.remember()
            if bound.cut(exchange.reader.answer.finish_reason, exchange.reader.answer.tokens):
                raise self._spending.reply_cut(step, bound.tokens)

    def _bound(
        self, provider: Endpoint, request: dict[str, Any], step: ModelCall, rates: Rates, size: int
    ) -> ReplyBound | None:
        """Limit a reply that has no `max_tokens` to what the budget covers after the prompt."""
        self._spending.require(rates.cost(Tokens(size, 1)), step)
        covered = rates.output_covered(self._spending.left, size)
        return None if covered is None else ReplyBound(provider, request, max(1, covered))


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
        step.duration_ms = sum(attempt.duration_ms for attempt in step.attempts)


def _blame(error: RunError, step: ModelCall, provider: Endpoint | None) -> None:
    who = f'the provider "{provider.name}"' if provider else "the agent"
    tries = f" after {len(step.attempts)} attempts" if len(step.attempts) > 1 else ""
    error.args = (f"The call to {who} failed{tries}. {error}",)
    if provider and isinstance(error, ProviderError) and error.lasting:
        error.refusing_provider = provider.name


def _charge(
    step: ModelCall,
    exchange: Exchange[Any],
    rates: Rates | None,
    estimate: Tokens | None,
    bound: ReplyBound | None,
) -> None:
    answer: Answer = exchange.reader.answer
    tokens = answer.tokens if exchange.billable else Tokens(0, 0)
    if tokens is not None:
        step.input_tokens, step.output_tokens = tokens.input, tokens.output
        if rates is not None:
            step.cost = rates.cost(tokens) if exchange.billable else 0
    elif rates is not None and estimate is not None:
        # Without max_tokens the estimate left the reply out, so its length stands in.
        written = min(answer.size, bound.tokens) if bound else answer.size
        step.cost = rates.cost(Tokens(estimate.input, estimate.output or written))
        step.estimated = True


def _record(
    step: ModelCall, exchange: Exchange[wire.ChatReader], stream: bool, secrets: Sequence[str]
) -> None:
    """Log what the model said, or as much as came before the call failed."""
    answer = exchange.reader.answer
    answer.stop()
    step.finish_reason = answer.finish_reason
    text, reasoning = "".join(answer.text), exchange.reader.reasoning()
    # A judge's words stay whole: what precedes the tag may show that the rest is a quotation.
    if not reasoning and step.role != "judge":
        reasoning, text = split_unopened_reasoning(text)
    if text:
        step.reply = scrub(text, secrets)
    if reasoning:
        step.reasoning = scrub(reasoning, secrets)
    if stream and answer.first_token_at is not None:
        step.first_token_ms = round((answer.first_token_at - exchange.started_at) * 1000)
    for request in answer.tool_requests:
        call = RequestedCall(
            id=scrub(request.id, secrets) or f"call_{uuid4().hex[:24]}",
            name=scrub(request.name, secrets),
            arguments=scrub("".join(request.arguments), secrets),
        )
        step.tool_calls.append(call)
