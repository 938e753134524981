"""Tests a connection to a provider, through the same outbound client that runs use."""

import asyncio
from time import perf_counter

from pydantic import BaseModel, ConfigDict

from assistants.models import Provider
from assistants.providers import apply_changes
from engine import limits
from engine.errors import RunError
from engine.formats.json_text import read_json
from engine.messages import UserMessage
from engine.model.calls import Calls
from engine.protocols.failures import refusal
from engine.protocols.registry import PROTOCOLS
from engine.schema.base import Label, Strict
from engine.schema.spec import ModelChoice
from engine.scrubbing import scrub
from engine.wording import counted
from runs.environment import WorkspaceEnvironment, WorkspaceResources
from workspaces.models import Workspace
from workspaces.outbound import new_outbound

_QUESTION = [UserMessage("Reply with the word OK.")]
_NO_LIST = (
    "It answered, but not with a list of models. Check the base URL, which usually ends in /v1, "
    "or name a model to test with."
)


class ConnectionTest(Strict):
    model: Label | None = None
    """This model is sent one short message. Without it, the provider is asked for its models."""


class ConnectionResult(BaseModel):
    model_config = ConfigDict(json_schema_serialization_defaults_required=True)

    ok: bool
    message: str
    models: list[str] = []
    """The provider listed these models. The list is empty if a model was named."""
    latency_ms: int


def resources_for_test(
    workspace: Workspace, name: str, unsaved: object = None
) -> WorkspaceResources:
    """Read the resources with retries off for this provider, and `unsaved` changes applied."""
    provider, resources = (
        Provider.objects.find(workspace, name=name),
        WorkspaceResources.of(workspace),
    )
    if unsaved:
        apply_changes(provider, unsaved)
    provider.max_retries = 0
    return WorkspaceResources(workspace, {**resources.providers, name: provider}, resources.secrets)


async def try_connection(
    resources: WorkspaceResources, name: str, test: ConnectionTest
) -> ConnectionResult:
    outbound = await asyncio.to_thread(new_outbound)
    environment, start, ok = (
        WorkspaceEnvironment(resources, outbound, purpose="connection test"),
        perf_counter(),
        False,
    )
    models: list[str] = []
    try:
        async with asyncio.timeout(limits.CONNECTION_TEST_SECONDS):
            if resources.providers[name].stand_in:
                message = "The demo's script answers in place of a model. No server was called."
            elif test.model:
                choice = ModelChoice(provider=name, model=test.model)
                await Calls(environment).chat("assistant", choice, _QUESTION, [])
                message = f"{test.model} answered."
            else:
                models = await _models(environment, name)
                message = f"Connected. It lists {counted(len(models), 'model')}."
        ok = True
    except RunError as error:
        message = str(error)
    except TimeoutError:
        message = f"There was no answer within {limits.CONNECTION_TEST_SECONDS} seconds."
    finally:
        await outbound.close()
    latency_ms = round((perf_counter() - start) * 1000)
    return ConnectionResult(ok=ok, message=message, models=models, latency_ms=latency_ms)


async def _models(environment: WorkspaceEnvironment, name: str) -> list[str]:
    endpoint = environment.endpoint(name)
    protocol = PROTOCOLS[endpoint.protocol]
    response = await environment.outbound.request(
        "GET",
        protocol.url(endpoint.base_url, "/models"),
        headers={**protocol.headers({}), **endpoint.headers},
        params=protocol.model_list_query,
        timeout=endpoint.timeout_seconds,
        max_bytes=limits.MODEL_LIST_BYTES,
    )
    if response.status >= 300:
        raise refusal(response, environment.confidential)
    try:
        body = await asyncio.to_thread(read_json, response.text)
        ids = {each["id"] for each in (body if isinstance(body, list) else body["data"] or [])}
    except (ValueError, KeyError, TypeError):
        raise RunError(_NO_LIST) from None
    listed = sorted(each for each in ids if isinstance(each, str))[: limits.MODELS_LISTED]
    return [scrub(each, environment.confidential)[:200] for each in listed]
