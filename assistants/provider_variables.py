"""Builds a provider from the environment variables that the vendors' own clients read.

Only the private server of `greenroom test --local` uses it, where the variables are the user's.
"""

from collections.abc import Mapping

from assistants.presets import PRESETS, Preset
from assistants.providers import ProviderSettings
from engine.errors import Invalid
from engine.wording import quote

# This gives each variable that moves a service, and the path that its value leaves out.
_ADDRESSES = {
    "openai": ("OPENAI_BASE_URL", ""),
    "anthropic": ("ANTHROPIC_BASE_URL", "/v1"),
    "azure": ("AZURE_OPENAI_ENDPOINT", "/openai/v1"),
}
_ALIASES = {"google": "gemini", "azureopenai": "azure"}


class NotConfigured(Exception):
    """The message says which variables to set."""


def provider_from(variables: Mapping[str, str], name: str, model: str) -> ProviderSettings:
    """Use the preset of this name. Any other name gets OpenAI's or Anthropic's variables."""
    if preset := PRESETS.get(_ALIASES.get(name.lower(), name.lower())):
        candidates = [preset]
    else:
        candidates = [PRESETS["openai"], PRESETS["anthropic"]]
        if model.lower().startswith("claude"):
            candidates.reverse()
    for candidate in candidates:
        if settings := _settings(variables, name, candidate):
            return settings
    wanted = " or ".join(str(each.key_variable) for each in candidates)
    if not preset or preset.name == "openai":
        wanted += ", or OPENAI_BASE_URL for a server of your own"
    elif preset.needs_base_url:
        wanted += f" and {_ADDRESSES[preset.name][0]}"
    raise NotConfigured(f"For the provider {quote(name)}, set {wanted}.")


def _settings(variables: Mapping[str, str], name: str, preset: Preset) -> ProviderSettings | None:
    address_variable, path = _ADDRESSES.get(preset.name, ("", ""))
    address = variables.get(address_variable, "").strip().rstrip("/")
    key = variables.get(preset.key_variable or "", "").strip()
    if preset.name == "anthropic":
        key = key or variables.get("ANTHROPIC_AUTH_TOKEN", "").strip()
    if not address and (preset.needs_base_url or (preset.needs_key and not key)):
        return None
    given = {
        "name": name,
        "base_url": address.removesuffix(path) + path if address else preset.base_url,
        # Most servers that imitate OpenAI have only Chat Completions, so the host decides.
        "protocol": None if preset.name == "openai" else preset.protocol,
        "api_key": key,
    }
    try:
        return ProviderSettings.parse(given)
    except Invalid as error:
        problem = error.problems[0]
        sources = {"base_url": address_variable, "api_key": preset.key_variable}
        source = sources.get(problem.field, f"The provider's name {quote(name)}")
        raise NotConfigured(f"{source}: {problem.message}") from None
