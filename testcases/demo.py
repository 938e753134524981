"""Loads the example assistant and its cases."""

import os
from importlib.resources import files

from django.db import transaction

from assistants.drafts import AssistantSettings, create_assistant
from assistants.models import Provider
from assistants.providers import ProviderSettings, create_provider
from engine.formats.yaml_text import read_yaml
from testcases.editing import create_cases
from testcases.snapshots import parse_cases
from workspaces import audit
from workspaces.actors import Actor

_OPENAI = "https://api.openai.com/v1"
_NOWHERE = "http://scripted-stand-in.invalid/v1"  # This host name is reserved, and is never called.


@transaction.atomic
def load_demo(actor: Actor) -> str:
    """Load the demo, and say which model or script answers it.

    The operator's `OPENAI_*` variables are read only here.
    """
    demo = read_yaml(files("assistants.demo").joinpath("greenroom.yaml").read_text("utf-8"))
    key, url = os.environ.get("OPENAI_API_KEY"), os.environ.get("OPENAI_BASE_URL")
    base_url = url or (_OPENAI if key else _NOWHERE)
    provider = create_provider(
        actor, ProviderSettings.parse({"name": "demo", "base_url": base_url, "api_key": key})
    )
    if key or url:
        model = os.environ.get("OPENAI_MODEL") or demo["spec"]["model"]
        for role in (demo["spec"], demo["spec"].get("judge"), demo["spec"].get("simulator")):
            if role:
                role["model"] = model
        answered_by = f"{model} at {provider.base_url}"
    else:
        Provider.objects.by_id(actor.workspace.id, [provider.id]).update(stand_in=True)
        answered_by = "a scripted stand-in, not a real model"
    settings = {"slug": demo["assistant"], "name": "Support (demo)", "draft": demo["spec"]}
    assistant = create_assistant(actor, AssistantSettings.parse(settings))
    create_cases(assistant, parse_cases(demo["tests"]))
    audit.record(actor, "demo.loaded", assistant.slug)
    return f'"{assistant.slug}", answered by {answered_by}'
