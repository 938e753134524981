"""Handles the assistant that an imported file describes.

An import may create one, and never edits one.
"""

from assistants.drafts import AssistantSettings
from assistants.providers import provider_urls
from engine.errors import Invalid
from engine.schema.spec import Spec
from engine.wording import quote
from testcases.imports.formats.reading import Reading, Remark
from testcases.imports.formats.source import Source
from workspaces.actors import Actor
from workspaces.errors import NotFound

_ROLES = ("judge", "simulator", "embeddings")


def new_assistant(
    actor: Actor, slug: str, source: Source, reading: Reading
) -> tuple[AssistantSettings, list[str]]:
    """Return the new assistant's settings, and the steps that remain before it can run."""
    if (setup := reading.setup) is None:
        if reading.format == "promptfoo" and reading.faults:
            raise Invalid(source.located(reading.faults))
        raise NotFound("There is no such assistant, and the file describes none. Create it first.")
    urls = provider_urls(actor.workspace.id)
    by_url = {url: name for name, url in urls.items()}
    spec, missing = dict(setup.spec), {}
    spec |= {role: dict(spec[role]) for role in _ROLES if isinstance(spec.get(role), dict)}
    for choice in (spec, *(spec.get(role) for role in _ROLES)):
        name = choice.get("provider") if isinstance(choice, dict) else None
        if choice and isinstance(name, str) and name not in urls:
            url = setup.base_urls.get(name)
            if url in by_url:
                choice["provider"] = by_url[url]
            else:
                missing[name] = f" with the base_url {url}" if url else ""
    try:
        settings = AssistantSettings.parse({"slug": slug, "draft": spec})
    except Invalid as error:
        faults = [Remark(p.message, p.field.replace("draft", "spec", 1)) for p in error.problems]
        raise Invalid(source.located(faults)) from None
    for warning in setup.warnings:
        reading.warn(warning)
    steps = [
        f"Add a provider named {quote(name)}{address} and your key, under Workspace, Providers."
        for name, address in missing.items()
    ]
    return settings, steps + setup.next_steps


def advice_on_existing(draft: Spec, reading: Reading) -> list[str]:
    """Return what the user must change by hand, since an import leaves the draft as it is."""
    if reading.setup is None:
        return []
    spec = reading.setup.spec
    if reading.format != "promptfoo":
        reading.warn(
            "Only the tests were imported. To store the spec too, paste it under Assistant, YAML, "
            "or run greenroom push."
        )
        return []
    steps = []
    if spec["prompt"] and spec["prompt"] != draft.prompt:
        steps.append(
            f"The draft keeps its own prompt. To send the system message of the promptfoo "
            f"prompts, set it to {quote(spec['prompt'])}."
        )
    if "embeddings" in spec and not draft.embeddings.model:
        steps.append("Give the draft an embeddings model, which the similar checks need.")
    return steps
