"""Lists the published assistants as models, for OpenAI's clients."""

from typing import Any, Literal

from api.errors import as_openai_error, response_for
from api.resource import Resource, Shape, operation
from api.resources.production.completions import OpenAIError
from assistants.dependents import live_versions
from workspaces.errors import NotFound


class ModelOut(Shape):
    id: str
    """This is the assistant's slug, which `chat/completions` takes as its `model`."""
    object: Literal["model"] = "model"
    created: int
    """The live version was published at this Unix time."""
    owned_by: str = "greenroom"


class ModelList(Shape):
    object: Literal["list"] = "list"
    data: list[ModelOut]


class _ModelResource(Resource):
    def handle_exception(self, exc: Exception) -> Any:
        return as_openai_error(response_for(exc))

    def published(self, **filters: str) -> list[ModelOut]:
        live = live_versions(self.workspace_id).filter(**filters).order_by("assistant__slug")
        rows = live.values_list("assistant__slug", "created_at")
        return [ModelOut(id=slug, created=int(created.timestamp())) for slug, created in rows]


class Models(_ModelResource):
    @operation("invoke", "read", "write", returns=ModelList, also={"4XX": OpenAIError})
    def get(self) -> Any:
        """List the published assistants for an OpenAI client"""
        return ModelList(data=self.published())


class OneModel(_ModelResource):
    @operation("invoke", "read", "write", returns=ModelOut, also={"4XX": OpenAIError})
    def get(self, slug: str) -> Any:
        """Read a published assistant for an OpenAI client"""
        if not (found := self.published(assistant__slug=slug)):
            raise NotFound("There is no published assistant with this slug.")
        return found[0]
