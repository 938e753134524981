"""A Spec is everything that decides how an assistant behaves."""

from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, field_validator, model_validator

from engine import limits
from engine.formats.decoding import Encoding
from engine.grading.checks import Evaluation
from engine.hashing import content_hash
from engine.schema.answers import AttachedPart
from engine.schema.base import (
    FieldError,
    HttpUrl,
    Identifier,
    Json,
    JsonObject,
    Label,
    Strict,
    Text,
)
from engine.schema.content import UPLOAD_URI
from engine.schema.guards import Guards
from engine.schema.headers import Headers
from engine.schema.sandboxes import Sandbox
from engine.schema.stubs import StubRules
from engine.schema.tools import SAVE, SEARCH_KNOWLEDGE, SHOW_FORM, Collection, Input, Tool
from engine.targets import kinds
from engine.templates import PLACEHOLDER, texts_in

_RESERVED_PARAMETERS = ("model", "messages", "stream", "stream_options", "tools", "n")
_TOOL_NAME_LENGTH = 64

DottedPath = Annotated[str, StringConstraints(pattern=r"^[^.]+(\.[^.]+)*$", max_length=200)]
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
    """This is the base URL of an OpenAI-compatible endpoint or, with `request`, the whole URL."""
    headers: Headers = {}
    request: Json = None
    """This JSON is posted for each turn. Its texts may hold `{{message}}`, `{{messages}}`,
    `{{conversation_id}}` and variables."""
    reply: DottedPath | None = None
    """The reply is at this path in the answer. Without a path, the whole answer is the reply."""
    tool_calls: DottedPath | None = None
    """The list of the calls that the agent made is at this path in the answer."""
    attached: bool = False
    """The agent runs in the user's own process, through the client."""
    revision: Label | None = None

    @model_validator(mode="after")
    def _is_reached_one_way(self) -> Self:
        if self.attached == (self.url is not None):
            raise FieldError("url", "Give either a url or attached: true.")
        return self

    @model_validator(mode="after")
    def _request_can_be_filled(self) -> Self:
        if self.request is None:
            if self.reply or self.tool_calls:
                raise FieldError("request", "reply and tool_calls need a request of your own.")
            return self
        if self.attached:
            raise FieldError("request", "Only an agent at a url takes a request.")
        if not isinstance(self.request, dict | list):
            raise FieldError(
                "request", 'Must be an object or a list, such as {text: "{{message}}"}.'
            )
        if self.placeholders.isdisjoint(("message", "messages")):
            raise FieldError("request", 'Must hold "{{message}}" or "{{messages}}", in quotes.')
        for text in texts_in(self.request):
            if "messages" in PLACEHOLDER.findall(text) and not PLACEHOLDER.fullmatch(text):
                raise FieldError("request", "{{messages}} is a list, so it must stand alone.")
        return self

    @property
    def placeholders(self) -> set[str]:
        return {name for text in texts_in(self.request) for name in PLACEHOLDER.findall(text)}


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
    sandbox: Sandbox | None = None
    """In tests and on the bench it answers the calls that no stub, built-in or live tool does."""
    checks_revision: Label | None = None
    """This names the code of the `python` checks. `--checks` sets it."""

    @model_validator(mode="after")
    def _has_a_model_or_an_agent(self) -> Self:
        for name in ("provider", "model", "prompt"):
            if self.target.uses_provider and getattr(self, name) is None:
                raise FieldError(name, "This field is required, unless the Spec has an agent.")
        return self

    @model_validator(mode="after")
    def _attached_parts_share_a_revision(self) -> Self:
        needs, revision = self.attached_process
        if "sandbox" in needs and self.sandbox and self.sandbox.revision not in (None, revision):
            raise FieldError(
                "sandbox.revision",
                "Must be the agent's revision, since one process holds both. "
                "Give --agent and --sandbox together.",
            )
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
        if self.agent.attached:
            return kinds.ATTACHED
        return kinds.HTTP if self.agent.request is None else kinds.JSON_HTTP

    @property
    def attached_process(self) -> tuple[list[AttachedPart], str | None]:
        """Name the parts that one attached process must serve for a run, and its revision.

        An attached agent calls an attached sandbox directly, so one process holds both.
        """
        parts: dict[AttachedPart, Agent | Sandbox | None]
        parts = {"agent": self.agent, "sandbox": self.sandbox}
        revisions = {name: part.revision for name, part in parts.items() if part and part.attached}
        return list(revisions), next(filter(None, revisions.values()), None)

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
