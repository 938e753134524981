"""A Case is what to say to an assistant, and what must then be true."""

from functools import cached_property
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from engine import limits
from engine.checks import Evaluation
from engine.hashing import content_hash
from engine.schema.base import FieldError, Identifier, Json, JsonObject, Label, Strict, Text
from engine.schema.content import Content, text_of
from engine.schema.stubs import StubRules

TestType = Literal["runner", "streaming", "conversation"]

# Renaming or tagging a case must not void its results.
LABELS = ("name", "previous_names", "tags")


class Message(Strict):
    role: Literal["user", "assistant"] = "user"
    """An assistant's message is given as history, in place of asking the model."""
    text: Text | None = None
    content: Content | None = None
    expect: JsonObject = {}

    @model_validator(mode="after")
    def _says_one_thing(self) -> Self:
        if (self.text is None) == (self.content is None):
            raise FieldError("text", "Give either text or content.")
        return self

    @property
    def said(self) -> Content:
        return self.content or self.text or ""


class Case(Strict):
    name: Label
    previous_names: list[Label] = Field([], max_length=100)
    """Earlier names, so that a rename in a file keeps the case's history."""
    test_type: TestType = "runner"
    """`conversation` by default if there is a transcript or a simulated scenario."""
    content: Content | None = None
    transcript: list[Message] = Field([], max_length=2 * limits.CONVERSATION_TURNS)
    variables: dict[Identifier, Text] = {}
    simulated_scenario: Text | None = None
    max_conversation_turns: int | None = Field(None, ge=1, le=limits.CONVERSATION_TURNS)
    tags: list[Label] = Field([], max_length=100)
    repeats: int = Field(1, ge=1, le=limits.REPEATS)
    min_pass_rate: float = Field(1.0, gt=0, le=1)
    stubs: dict[str, Json] = {}
    stub_rules: StubRules = {}
    inputs: dict[str, Text] = {}
    approve: dict[str, bool] = {}
    replies: list[Text] | None = None
    """A stand-in repeats these in place of the model. An empty list allows no model call."""
    expect: JsonObject = {}
    evaluations: list[Evaluation] = []

    @model_validator(mode="after")
    def _can_be_played(self) -> Self:
        if "test_type" not in self.model_fields_set:
            self.test_type = self._implied_type
        if self.content is not None and self.transcript:
            raise FieldError("transcript", "Give either content or a transcript.")
        if not self.script and not self.simulated_scenario:
            raise FieldError("content", "Give content, a transcript or a simulated_scenario.")
        if self.simulated_scenario and self.test_type != "conversation":
            raise FieldError("simulated_scenario", "Only a conversation has a simulated user.")
        return self

    @property
    def _implied_type(self) -> TestType:
        return "conversation" if self.transcript or self.simulated_scenario else "runner"

    @property
    def script(self) -> list[Message]:
        """The scripted messages, whether they were given as content or as a transcript."""
        if self.content is None:
            return self.transcript
        return [Message.model_construct(role="user", text=None, content=self.content, expect={})]

    @property
    def opening(self) -> str:
        """The words of the first user message, if the case has one."""
        return next((text_of(each.said) for each in self.script if each.role == "user"), "")

    def dump(self) -> dict[str, Any]:
        data = super().dump()
        data.pop("test_type", None)
        if self.test_type != self._implied_type:
            return {"name": self.name, "test_type": self.test_type, **data}
        return data

    @cached_property
    def body(self) -> dict[str, Any]:
        """What decides the result: the case without its labels."""
        return {key: value for key, value in self.dump().items() if key not in LABELS}

    @cached_property
    def hash(self) -> str:
        return content_hash(self.body)
