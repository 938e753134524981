"""Handles the assistant that an imported file describes.

An import may create one, and never edits the draft of one.
"""

from collections.abc import Iterable
from typing import Any

from assistants.drafts import AssistantSettings
from assistants.models import Provider
from engine.errors import Invalid
from engine.protocols.registry import default_protocol
from engine.schema.spec import Spec
from engine.wording import quote
from testcases.imports.formats.parsed_file import AssistantSetup, Diagnostic, ParsedFile
from testcases.imports.formats.source import Source
from workspaces.actors import Actor
from workspaces.errors import NotFound

_ROLES = ("judge", "simulator", "embeddings")


def new_assistant(
    actor: Actor, slug: str, source: Source, parsed_file: ParsedFile
) -> tuple[AssistantSettings, list[str]]:
    """Return the new assistant's settings, and the steps that remain before it can run."""
    if (setup := parsed_file.setup) is None:
        if parsed_file.format == "promptfoo" and parsed_file.faults:
            raise Invalid(source.located(parsed_file.faults))
        raise NotFound("There is no such assistant, and the file describes none. Create it first.")
    spec = dict(setup.spec)
    spec |= {role: dict(spec[role]) for role in _ROLES if isinstance(spec.get(role), dict)}
    steps = _use_stored_providers(actor, setup, [spec, *map(spec.get, _ROLES)])
    try:
        settings = AssistantSettings.parse({"slug": slug, "draft": spec})
    except Invalid as error:
        faults = [
            Diagnostic(p.message, p.field.replace("draft", "spec", 1)) for p in error.problems
        ]
        raise Invalid(source.located(faults)) from None
    for warning in setup.warnings:
        parsed_file.warn(warning)
    return settings, [*steps, *setup.next_steps]


def matrix_of(
    actor: Actor, slug: str, parsed_file: ParsedFile
) -> tuple[list[dict[str, Any]], list[str]]:
    """Return the variants that the file compares, and the steps that remain to compare them."""
    if (setup := parsed_file.setup) is None or not setup.variants:
        return [], []
    variants = [each | {"spec": dict(each["spec"])} for each in setup.variants]
    steps = _use_stored_providers(actor, setup, [each["spec"] for each in variants])
    return variants, [
        *steps,
        f"Compare the file's {len(variants)} models with greenroom matrix --assistant {slug}",
    ]


def _use_stored_providers(actor: Actor, setup: AssistantSetup, choices: list[Any]) -> list[str]:
    """Give each choice the workspace's own name for its provider, and say which are missing."""
    stored = {provider.name: provider for provider in Provider.objects.of(actor.workspace)}
    only = next(iter(stored.values())) if setup.takes_any_provider and len(stored) == 1 else None
    steps = []
    for choice in choices:
        name = choice.get("provider") if isinstance(choice, dict) else None
        if isinstance(name, str):
            url, protocol = setup.base_urls.get(name), setup.protocols.get(name)
            provider = stored.get(name) or _at(url, protocol, stored.values()) or only
            choice["provider"] = provider.name if provider else name
            steps.append(_step_for(name, url, protocol, provider))
    return list(filter(None, dict.fromkeys(steps)))


def _at(url: str | None, protocol: str | None, stored: Iterable[Provider]) -> Provider | None:
    """Find a provider with this URL, and preferably one with this protocol."""
    same_url = (provider for provider in stored if provider.base_url == url)
    return max(same_url, key=lambda provider: provider.protocol == protocol, default=None)


def _step_for(name: str, url: str | None, protocol: str | None, stored: Provider | None) -> str:
    if stored is None:
        details = f" with the base_url {url}" if url else ""
        if protocol and protocol != default_protocol(url or ""):
            details += f"{',' if url else ' with'} the protocol {protocol}"
        named = f"named {quote(name)}{details}"
        return (
            f"Add a provider {named} and your key, with greenroom provider add, or under "
            "Workspace, Providers."
        )
    if protocol and protocol != stored.protocol:
        return (
            f"The file's settings are for the protocol {protocol}, but the provider "
            f"{quote(stored.name)} uses {stored.protocol}. Change it, or add another provider."
        )
    return ""


def advice_on_existing(draft: Spec, parsed_file: ParsedFile) -> list[str]:
    """Return what the user must change by hand, since an import leaves the draft as it is."""
    if parsed_file.setup is None:
        return []
    spec = parsed_file.setup.spec
    if parsed_file.format != "promptfoo":
        parsed_file.warn(
            "Only the tests were imported. To store the spec too, paste it under Assistant, YAML, "
            "or run greenroom push."
        )
        return []
    if parsed_file.setup.variants:
        for warning in parsed_file.setup.warnings:
            parsed_file.warn(warning)
    steps = []
    if spec["prompt"] and spec["prompt"] != draft.prompt:
        steps.append(
            f"The draft keeps its own prompt. To send the system message of the promptfoo "
            f"prompts, set it to {quote(spec['prompt'])}."
        )
    if "embeddings" in spec and not draft.embeddings.model:
        steps.append("Give the draft an embeddings model, which the similar checks need.")
    return steps
