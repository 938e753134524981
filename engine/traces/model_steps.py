"""Logs a traced model call, with its tokens and its cost at the list price."""

from typing import Literal

from engine.logs.steps import ModelCall
from engine.model.media import for_the_log
from engine.model.prices import Rates, list_rates
from engine.protocols.reply_buffer import TokenCounts
from engine.traces.operation import Operation

# Looking a price up is slow, so a trace that names more models leaves their prices unknown.
_MOST_MODELS = 20


class ModelSteps:
    """Makes the steps of one trace's calls."""

    def __init__(self) -> None:
        self._rates: dict[tuple[str, str], Rates | None] = {}

    def of(self, call: Operation, role: Literal["assistant", "side", "embeddings"]) -> ModelCall:
        step = ModelCall(
            role=role,
            provider=call.provider,
            model=call.model,
            reasoning=call.reasoning,
            finish_reason=call.finish_reason,
            error=call.span.error,
            duration_ms=call.duration_ms,
            first_token_ms=call.first_token_ms,
            input_tokens=call.input_tokens,
            output_tokens=0 if role == "embeddings" else call.output_tokens,
        )
        step.messages = for_the_log(call.messages)
        if call.output:
            step.reply, step.tool_calls = call.output.text, list(call.output.tool_calls)
        if step.input_tokens is not None and step.output_tokens is not None:
            cached, written = call.cached_tokens or 0, call.cache_written_tokens or 0
            if cached + written > step.input_tokens:  # Anthropic itself counts them apart.
                step.input_tokens += cached + written
            tokens = TokenCounts(step.input_tokens, step.output_tokens, cached, 0, written)
            rates = self._rates_of(call)
            step.cost = rates.cost(tokens) if rates else None
        elif step.error and not (step.reply or step.tool_calls or step.input_tokens):
            step.input_tokens = step.output_tokens = step.cost = 0  # A refusal is not billed.
        return step

    def _rates_of(self, call: Operation) -> Rates | None:
        host = call.host or ""
        key = (host if "://" in host else f"https://{host}", call.model or "")
        if call.model and key not in self._rates and len(self._rates) < _MOST_MODELS:
            self._rates[key] = list_rates(*key)
        return self._rates.get(key)
