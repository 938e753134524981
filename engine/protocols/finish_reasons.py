"""Says what a provider's `finish_reason` means for the reply that came before it."""

from engine.protocols.failures import ProviderError

FILTERED = "content_filter"
CUT_OFF = "length"

_WHOLE = {
    *("stop", "tool_calls", "function_call", "tool_call", "tool_use"),
    *("eos", "eos_token", "end_turn", "stop_sequence", "complete", "completed"),
}
_CUT_OFF = {CUT_OFF, "max_tokens", "max_output_tokens"}
_FILTERED = {
    *(FILTERED, "content_filtered", "guardrail_intervened", "sensitive"),
    *("safety", "recitation", "blocklist", "prohibited_content", "spii"),
}
_INTERRUPTED = {
    *("insufficient_system_resource", "aborted", "abort", "cancelled", "timeout"),
    *("network_error", "malformed_function_call", "pause_turn", "schema_enforcement_failed"),
}
_OUT_OF_CONTEXT = {"model_length", "model_context_window_exceeded"}


def standard_reason(reason: str) -> str:
    """Replace a vendor's own word for a filtered or a cut-off reply with OpenAI's."""
    word = reason.lower()
    return FILTERED if word in _FILTERED else CUT_OFF if word in _CUT_OFF else reason


def require_finished(reason: str) -> None:
    """Raise `ProviderError` if the provider broke the reply off."""
    stopped = f"It stopped before the reply was complete, with the finish reason {reason}."
    if reason.lower() in _INTERRUPTED:
        raise ProviderError(stopped, transient=True)
    if reason.lower() in _OUT_OF_CONTEXT:
        raise ProviderError(f"{stopped} The conversation is too long for the model's context.")


def warning_for(reason: str | None) -> str | None:
    if reason == CUT_OFF:
        return "A reply was cut off at the model's token limit."
    if reason is None or reason.lower() in _WHOLE:
        return None
    return f'A reply ended with the unknown finish reason "{reason}", so it may be incomplete.'
