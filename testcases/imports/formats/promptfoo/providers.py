"""Builds a Spec from a config's first usable provider, and a matrix from all of them.

API keys are never copied.
"""

from collections.abc import Container
from itertools import chain, count
from typing import Any, NamedTuple

from assistants.presets import PRESETS
from engine import limits
from engine.errors import Invalid
from engine.schema.base import HttpUrl, Strict
from engine.wording import clip, listing, quote
from testcases.imports.formats.parsed_file import CHOOSE_A_MODEL, UNCHOSEN_MODEL, AssistantSetup
from testcases.imports.formats.promptfoo.files import Files
from testcases.imports.formats.promptfoo.templates import Unsupported, as_text
from testcases.imports.formats.tool_definitions import read_tool

# Each vendor's address, where it is the same for every user.
_VENDORS = {
    **{name: preset.base_url for name, preset in PRESETS.items() if not preset.needs_base_url},
    "google": PRESETS["gemini"].base_url,
    "togetherai": "https://api.together.xyz/v1",
    "xai": "https://api.x.ai/v1",
    **dict.fromkeys(("azure", "azureopenai", "bedrock", "vertex", "litellm", "localai"), ""),
}
_ROUTES = ("chat", "messages", "responses", "completion", "converse", "embedding", "embeddings")
# These ids name something other than a chat model.
_OTHER_ROUTES = (
    *("image", "video", "audio", "speech", "tts", "voice", "transcription", "realtime", "live"),
    *("moderation", "assistant", "agent", "agents", "foundry-agent", "chatkit", "codex"),
    *("codex-sdk", "codex-app-server", "claude-agent-sdk", "claude-code", "kb", "knowledge-base"),
)
_OTHER_MODELS = ("gpt-image", "dall-e", "sora", "imagen", "whisper", "tts-", "text-embedding")
_PARAMETERS = (
    *("temperature", "top_p", "max_tokens", "max_completion_tokens", "seed", "stop"),
    *("frequency_penalty", "presence_penalty", "reasoning_effort", "response_format"),
)
# These are carried over only for the protocol that has them.
_NATIVE_PARAMETERS = {
    "responses": ("max_output_tokens", "reasoning", "verbosity", "truncation"),
    "messages": ("top_k", "thinking", "stop_sequences", "output_config"),
}
_ONLY_IN_CHAT = ("seed", "stop", "frequency_penalty", "presence_penalty")
_OF_THE_CONNECTION = ("apiKey", "apiKeyEnvar", "apiBaseUrl", "tools", "functions")
_OF_A_VARIANT = ("provider", "model", "parameters", "tools")
_EMBEDDINGS = "text-embedding-3-large"


class _Address(Strict):
    url: HttpUrl


class _Model(NamedTuple):
    provider: str
    model: str
    base_url: str
    config: dict[str, Any]
    protocol: str | None
    """This is None if the id and the settings work in the address's default protocol."""


def listed_providers(files: Files) -> list[dict[str, Any]]:
    """Return the config's providers, each as `{id, config, …}`."""
    given = files.config.get("providers") or files.config.get("targets") or []
    found = []
    for item in given if isinstance(given, list) else [given]:
        try:
            item = files.resolved(item)
        except Unsupported:
            item = {"id": item}
        found += [_described(each) for each in (item if isinstance(item, list) else [item])]
    return found


def _described(item: Any) -> dict[str, Any]:
    if not isinstance(item, dict):
        return {"id": as_text(item)}
    if "id" not in item and len(item) == 1:
        [(name, settings)] = item.items()
        return {**(settings if isinstance(settings, dict) else {}), "id": name}
    return item | {"id": as_text(item.get("id"))}


def chosen_provider(providers: list[dict[str, Any]]) -> dict[str, Any] | None:
    return next((each for each in providers if _model(each)), providers[0] if providers else None)


def _model(provider: dict[str, Any], *, embeds: bool = False) -> _Model | None:
    vendor, _, model = provider["id"].partition(":")
    config = provider["config"] if isinstance(provider.get("config"), dict) else {}
    route, _, rest = model.partition(":")
    model = (rest if route in _ROUTES else model) or as_text(config.get("model"))
    if vendor not in _VENDORS or not model or route in _OTHER_ROUTES:
        return None
    if not embeds and (route.startswith("embedding") or model.startswith(_OTHER_MODELS)):
        return None
    protocol = _protocol(vendor, route, config)
    if "apiBaseUrl" not in config:
        return _Model(vendor, model, _VENDORS[vendor], config, protocol)
    try:
        url = _Address.parse({"url": config["apiBaseUrl"]}).url.partition("?")[0].rstrip("/")
    except Invalid:
        url = ""
    # Under the vendor's own name, the cases would go to the vendor and not to this address.
    name = vendor if url == _VENDORS[vendor] else f"{vendor}-compatible"
    return _Model(name, model, url, config, protocol)


def _protocol(vendor: str, route: str, config: dict[str, Any]) -> str | None:
    if vendor == "anthropic":
        return "messages"
    if route == "responses":
        return "responses"
    return "chat" if any(config.get(name) for name in _ONLY_IN_CHAT) else None


def read_providers(files: Files) -> AssistantSetup:
    providers = listed_providers(files)
    chosen = chosen_provider(providers)
    model = _model(chosen) if chosen else None
    setup = AssistantSetup({"provider": "main", "model": UNCHOSEN_MODEL, "embeddings": {}})
    if model is None:
        setup.next_steps.append(CHOOSE_A_MODEL)
        if providers:
            setup.warnings.append(
                f"Not carried over, as no chat model is named: {_ids(providers)}."
            )
    else:
        setup.spec |= _choice(setup, model) | _settings(files, setup, model)
        if model.provider == "openai":
            setup.spec["embeddings"] = {"model": _EMBEDDINGS}
        _add_variants(files, setup, providers)
    _add_graders(files, setup)
    return setup


def _add_variants(files: Files, setup: AssistantSetup, providers: list[dict[str, Any]]) -> None:
    """Make a variant of each provider that names a chat model, and name those that do not."""
    if others := [each for each in providers if not _model(each)]:
        setup.warnings.append(f"Not carried over, as no chat model is named: {_ids(others)}.")
    usable = [(each, model) for each in providers if (model := _model(each))]
    if extra := [each for each, _ in usable[limits.MATRIX_VARIANTS :]]:
        setup.warnings.append(
            f"A matrix holds {limits.MATRIX_VARIANTS} variants. Not carried over: {_ids(extra)}."
        )
    if len(usable) < 2:
        return
    first, specs = usable[0][0], dict[str, dict[str, Any]]()
    for provider, model in usable[: limits.MATRIX_VARIANTS]:
        label = as_text(provider.get("label")).strip() or f"{model.provider}:{model.model}"
        name = _unused(clip(" ".join(label.split()), 120), specs, "{} ({})")
        if provider is first:
            specs[name] = {key: setup.spec[key] for key in _OF_A_VARIANT}
            continue
        specs[name] = _choice(setup, model) | _settings(files, setup, model, quote(name))
        for key in ("prompts", "transform"):
            if provider.get(key) != first.get(key):
                setup.warnings.append(
                    f"The {key} setting of {quote(name)} is not carried over: every variant "
                    "plays the first provider's cases."
                )
    has_tools = any(spec["tools"] for spec in specs.values())
    for name, spec in specs.items():
        if not has_tools:  # The variants then keep any tools that the draft gets later.
            del spec["tools"]
        setup.variants.append({"name": name, "spec": spec})


def _unused(name: str, taken: Container[str], pattern: str) -> str:
    numbered = (pattern.format(name, number) for number in count(2))
    return next(each for each in chain([name], numbered) if each not in taken)


def _ids(providers: list[dict[str, Any]]) -> str:
    """Return the providers' ids, without anything that follows the path of a URL."""
    ids = [each["id"].partition("?")[0].rpartition("@")[2] for each in providers]
    return listing([clip(each, 80) for each in ids])


def _choice(setup: AssistantSetup, model: _Model) -> dict[str, Any]:
    """Name the model's provider. Two addresses, or two protocols, never share a name."""
    taken = {name for name, url in setup.base_urls.items() if url != model.base_url}
    taken |= {name for name, used in setup.protocols.items() if model.protocol not in (None, used)}
    name = _unused(model.provider, taken, "{}-{}")
    setup.base_urls[name] = model.base_url
    if model.protocol:
        setup.protocols[name] = model.protocol
    return {"provider": name, "model": model.model}


def _settings(
    files: Files, setup: AssistantSetup, model: _Model, named: str = "the provider"
) -> dict[str, Any]:
    config = model.config
    carried = (*_PARAMETERS, *_NATIVE_PARAMETERS.get(model.protocol or "", ()))
    left_out = [key for key in config if key not in (*carried, *_OF_THE_CONNECTION, "model")]
    parameters, tools = {}, list[dict[str, Any]]()
    for key in config.keys() & {*carried, "tools", "functions"}:
        try:
            value = files.resolved(config[key])
            if key in carried:
                parameters[key] = value
            else:
                tools += map(read_tool, value if isinstance(value, list) else [value])
        except (Unsupported, Invalid) as error:
            setup.warnings.append(f"The {key} of {named} is not carried over: {error}")
    if left_out:
        setup.warnings.append(f"Not carried over from {named}: {listing(left_out)}.")
    return {"parameters": dict(sorted(parameters.items())), "tools": tools}


def _add_graders(files: Files, setup: AssistantSetup) -> None:
    match files.config:
        case {"defaultTest": {"options": {"provider": given}}}:
            is_split = isinstance(given, dict) and given.keys() & {"text", "embedding"}
            graders = given if is_split else {"text": given}
            for kind, role in (("text", "judge"), ("embedding", "embeddings")):
                described = _described(graders.get(kind))
                if model := _model(described, embeds=kind == "embedding"):
                    setup.spec[role] = _choice(setup, model)
                elif kind in graders:
                    setup.warnings.append(f"The {kind} grader names no model. Set the {role}.")
