"""A Spec is everything that decides how an assistant behaves."""

from functools import cached_property
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from engine import limits
from engine.checks import Evaluation
from engine.hashing import content_hash
from engine.schema.base import FieldError, HttpUrl, Identifier, JsonObject, Label, Strict, Text
from engine.schema.guards import Guards
from engine.schema.headers import Headers
from engine.schema.stubs import StubRules
from engine.schema.tools import Collection, Input, Tool

_RESERVED_PARAMETERS = ("model", "messages", "stream", "stream_options", "tools", "n")

Role = Literal["assistant", "simulator", "judge", "embeddings"]


class ModelChoice(Strict):
    provider: Label | None = None
    model: Label | None = None
    parameters: JsonObject = {}
    """Sent with each call, such as `temperature`. Nothing is sent that is not set here."""

    @field_validator("parameters")
    @classmethod
    def _leaves_the_request_alone(cls, parameters: JsonObject) -> JsonObject:
        for name in _RESERVED_PARAMETERS:
            if name in parameters:
                raise FieldError(name, "Greenroom sets this itself. Remove it.")
        return parameters


class Document(Strict):
    title: Label
    text: Text = ""
    file_uri: str | None = None
    """An uploaded text, Markdown or PDF file. Saving replaces it with the file's text."""


class Agent(Strict):
    url: HttpUrl | None = None
    """The base URL of an OpenAI-compatible endpoint."""
    headers: Headers = {}
    attached: bool = False
    """The agent runs in the user's own process, through the client."""
    revision: Label | None = None

    @model_validator(mode="after")
    def _is_reached_one_way(self) -> Self:
        if self.attached == (self.url is not None):
            raise FieldError("url", "Give either a url or attached: true.")
        return self


class Spec(ModelChoice):
    prompt: Text | None = None
    variables: dict[Identifier, Text] = {}
    """Defaults for the prompt's `{{placeholders}}`."""
    simulator: ModelChoice = ModelChoice()
    judge: ModelChoice = ModelChoice()
    embeddings: ModelChoice = ModelChoice()
    evaluations: list[Evaluation] = []
    """Added to every case's own, and run on production turns."""
    knowledge: list[Document] = []
    tools: list[Tool] = []
    max_steps: int = Field(limits.MODEL_CALLS_PER_TURN, ge=1, le=limits.MODEL_CALLS_PER_TURN)
    """Model calls in one turn, after which it ends as `step_limit`."""
    stub_rules: StubRules = {}
    approvals: dict[Identifier, Literal["user", "operator"]] = {}
    inputs: dict[Identifier, Input] = {}
    collections: dict[Identifier, Collection] = {}
    guards: Guards = Guards()
    agent: Agent | None = None

    @model_validator(mode="after")
    def _has_a_model_or_an_agent(self) -> Self:
        for name in ("provider", "model", "prompt"):
            if self.agent is None and getattr(self, name) is None:
                raise FieldError(name, "This field is required, unless the Spec has an agent.")
        return self

    @cached_property
    def hash(self) -> str:
        return content_hash(self.dump())

    def choice(self, role: Role) -> ModelChoice:
        """The model that plays a role. What a role leaves out is the assistant's own."""
        if role == "assistant":
            return self
        own: ModelChoice = getattr(self, role)
        return own.model_copy(
            update={"provider": own.provider or self.provider, "model": own.model or self.model}
        )
