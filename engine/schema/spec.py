"""A Spec is everything that decides how an assistant behaves."""

from functools import cached_property
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from engine import limits
from engine.formats.decoding import Encoding
from engine.grading.checks import Evaluation
from engine.hashing import content_hash
from engine.schema.base import FieldError, HttpUrl, Identifier, JsonObject, Label, Strict, Text
from engine.schema.content import UPLOAD_URI
from engine.schema.guards import Guards
from engine.schema.headers import Headers
from engine.schema.stubs import StubRules
from engine.schema.tools import SAVE, SEARCH_KNOWLEDGE, SHOW_FORM, Collection, Input, Tool
from engine.targets import kinds

_RESERVED_PARAMETERS = ("model", "messages", "stream", "stream_options", "tools", "n")
_TOOL_NAME_LENGTH = 64

Role = Literal["assistant", "simulator", "judge", "embeddings"]


class ModelChoice(Strict):
    provider: Label | None = None
    model: Label | None = None
    parameters: JsonObject = {}
    """Parameters to send with each call, such as `temperature`. Only these are sent."""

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
    encoding: Encoding | None = None
    """The encoding of that file, such as `cp1250`, if it is not UTF-8, UTF-16 or Windows-1252."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if bool(self.text.strip()) == (self.file_uri is not None):
            raise FieldError("text", "Give either text or a file_uri.")
        if self.file_uri is not None and not UPLOAD_URI.fullmatch(self.file_uri):
            raise FieldError("file_uri", "Must be an upload's file_uri.")
        if self.encoding and self.file_uri is None:
            raise FieldError("encoding", "Only a file_uri has an encoding.")
        if len(self.text) > limits.DOCUMENT_CHARACTERS:
            most = limits.DOCUMENT_CHARACTERS
            raise FieldError("text", f"Must have at most {most:,} characters. Split it.")
        return self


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
    """Checks that are added to every case's own, and also run on production turns."""
    knowledge: list[Document] = []
    tools: list[Tool] = []
    max_steps: int = Field(limits.MODEL_CALLS_PER_TURN, ge=1, le=limits.MODEL_CALLS_PER_TURN)
    """The most model calls in one turn, after which it ends as `step_limit`."""
    stub_rules: StubRules = {}
    approvals: dict[Identifier, Literal["user", "operator"]] = {}
    inputs: dict[Identifier, Input] = {}
    collections: dict[Identifier, Collection] = {}
    guards: Guards = Guards()
    agent: Agent | None = None

    @model_validator(mode="after")
    def _has_a_model_or_an_agent(self) -> Self:
        for name in ("provider", "model", "prompt"):
            if self.target.uses_provider and getattr(self, name) is None:
                raise FieldError(name, "This field is required, unless the Spec has an agent.")
        return self

    @model_validator(mode="after")
    def _names_are_distinct(self) -> Self:
        for name in self.collections:
            if len(SAVE + name) > _TOOL_NAME_LENGTH:
                most = _TOOL_NAME_LENGTH - len(SAVE)
                raise FieldError(f"collections.{name}", f"The name may have {most} characters.")
        taken = dict.fromkeys(self.built_in_tools, "A built-in tool")
        for index, tool in enumerate(self.tools):
            if tool.id in taken:
                raise FieldError(f"tools.{index}.id", f'{taken[tool.id]} is named "{tool.id}".')
            taken[tool.id] = "Another tool"
        titles: set[str] = set()
        for index, document in enumerate(self.knowledge):
            if document.title in titles:
                message = f'Another document has the title "{document.title}".'
                raise FieldError(f"knowledge.{index}.title", message)
            titles.add(document.title)
        return self

    @property
    def target(self) -> kinds.TargetKind:
        """Say which kind of target answers. Other code asks the kind what it can do."""
        if self.agent is None:
            return kinds.MODEL
        return kinds.ATTACHED if self.agent.attached else kinds.HTTP

    @property
    def agent_revision(self) -> str | None:
        return self.agent.revision if self.agent else None

    @property
    def built_in_tools(self) -> list[str]:
        """List the tools that the model gets for the Spec's documents, inputs and collections."""
        names = [SEARCH_KNOWLEDGE] if self.knowledge else []
        names += [SHOW_FORM] if self.inputs else []
        return names + [SAVE + name for name in self.collections]

    @cached_property
    def hash(self) -> str:
        return content_hash(self.dump())

    def choice(self, role: Role) -> ModelChoice:
        """Return the model that plays a role. What a role leaves out is the assistant's own."""
        if role == "assistant":
            return self
        own: ModelChoice = getattr(self, role)
        return own.model_copy(
            update={"provider": own.provider or self.provider, "model": own.model or self.model}
        )
