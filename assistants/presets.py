"""Lists the well-known model services, for the dashboard, the command and imports."""

from dataclasses import dataclass

from engine.environment import ProtocolName


@dataclass(frozen=True)
class Preset:
    name: str
    label: str
    base_url: str
    """A part in angle brackets differs for each customer."""
    key_variable: str | None
    """The vendor's own examples read the key from this environment variable."""
    protocol: ProtocolName = "chat"
    needs_key: bool = True

    @property
    def needs_base_url(self) -> bool:
        return "<" in self.base_url


PRESETS = {
    preset.name: preset
    for preset in (
        Preset("openai", "OpenAI", "https://api.openai.com/v1", "OPENAI_API_KEY", "responses"),
        Preset(
            "azure",
            "Azure",
            "https://<resource>.openai.azure.com/openai/v1",
            "AZURE_OPENAI_API_KEY",
            "responses",
        ),
        Preset(
            "anthropic",
            "Anthropic",
            "https://api.anthropic.com/v1",
            "ANTHROPIC_API_KEY",
            "messages",
        ),
        Preset(
            "gemini",
            "Gemini",
            "https://generativelanguage.googleapis.com/v1beta/openai",
            "GEMINI_API_KEY",
        ),
        Preset("openrouter", "OpenRouter", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
        Preset("groq", "Groq", "https://api.groq.com/openai/v1", "GROQ_API_KEY"),
        Preset("mistral", "Mistral", "https://api.mistral.ai/v1", "MISTRAL_API_KEY"),
        Preset("deepseek", "DeepSeek", "https://api.deepseek.com/v1", "DEEPSEEK_API_KEY"),
        Preset("ollama", "Ollama", "http://localhost:11434/v1", None, needs_key=False),
        Preset("vllm", "vLLM", "http://localhost:8000/v1", "VLLM_API_KEY", needs_key=False),
    )
}
