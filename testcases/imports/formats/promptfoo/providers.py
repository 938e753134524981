"""Builds a Spec from a config's first usable provider. API keys are never copied."""

from typing import Any, NamedTuple

from assistants.presets import PRESETS
from engine.errors import Invalid
from engine.schema.base import HttpUrl, Strict
from engine.schema.tools import Tool
from engine.wording import clip, listing
from testcases.imports.formats.parsed_file import AssistantSetup
from testcases.imports.formats.promptfoo.files import Files
from testcases.imports.formats.promptfoo.templates import Unsupported, as_text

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
_EMBEDDINGS = "text-embedding-3-large"
_UNCHOSEN = "choose-a-model"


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
    setup = AssistantSetup({"provider": "main", "model": _UNCHOSEN, "embeddings": {}})
    if model is None:
        setup.next_steps.append(f"Set the draft's model, or its agent. It is {_UNCHOSEN} for now.")
        if providers:
            setup.warnings.append(
                f"Not carried over, as no chat model is named: {_ids(providers)}."
            )
    else:
        setup.spec |= _choice(setup, model)
        _add_settings(files, setup, model)
        if model.provider == "openai":
            setup.spec["embeddings"] = {"model": _EMBEDDINGS}
        if others := [each for each in providers if each is not chosen]:
            setup.warnings.append(
                f"An assistant has one model, here {clip(model.model)}. Not carried over: "
                f"{_ids(others)}. Try another with greenroom test --model."
            )
    _add_graders(files, setup)
    return setup


def _ids(providers: list[dict[str, Any]]) -> str:
    """Return the providers' ids, without anything that follows the path of a URL."""
    ids = [each["id"].partition("?")[0].rpartition("@")[2] for each in providers]
    return listing([clip(each, 80) for each in ids])


def _choice(setup: AssistantSetup, model: _Model) -> dict[str, Any]:
    if model.base_url:
        setup.base_urls.setdefault(model.provider, model.base_url)
    if model.protocol:
        setup.protocols.setdefault(model.provider, model.protocol)
    return {"provider": model.provider, "model": model.model}


def _add_settings(files: Files, setup: AssistantSetup, model: _Model) -> None:
    config = model.config
    carried = (*_PARAMETERS, *_NATIVE_PARAMETERS.get(model.protocol or "", ()))
    left_out = [key for key in config if key not in (*carried, *_OF_THE_CONNECTION, "model")]
    parameters, tools = {}, []
    for key in config.keys() & {*carried, "tools", "functions"}:
        try:
            value = files.resolved(config[key])
            if key in carried:
                parameters[key] = value
            else:
                tools += [_tool(each) for each in (value if isinstance(value, list) else [value])]
        except (Unsupported, Invalid) as error:
            setup.warnings.append(f"The provider's {key} is not carried over: {error}")
    setup.spec |= {"parameters": dict(sorted(parameters.items())), "tools": tools}
    if left_out:
        setup.warnings.append(f"Not carried over from the provider: {listing(left_out)}.")


def _tool(given: Any) -> dict[str, Any]:
    """Convert a tool in OpenAI's or Anthropic's format.

    No other field is copied, so a config cannot give the tool a URL.
    """
    fields = given.get("function", given) if isinstance(given, dict) else None
    if not isinstance(fields, dict):
        raise Unsupported("a tool must be an object.")
    tool = {
        "id": fields.get("name"),
        "description": fields.get("description"),
        "parameters": fields.get("parameters") or fields.get("input_schema"),
    }
    return Tool.parse({key: value for key, value in tool.items() if value is not None}).dump()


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
