"""A Case is what to say to an assistant, and what must then be true."""

from functools import cached_property
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from engine import limits
from engine.grading.checks import Evaluation
from engine.grading.expectations import expectations
from engine.hashing import content_hash
from engine.schema.base import FieldError, Identifier, Json, JsonObject, Label, Strict, Text
from engine.schema.content import Content, FilePart, text_of
from engine.schema.stubs import StubRules

TestType = Literal["runner", "streaming", "conversation"]

# Renaming or tagging a case must not void its results.
LABELS = ("name", "previous_names", "tags")


def _is_well_formed(expect: dict[str, Any]) -> dict[str, Any]:
    expectations(expect)
    return expect


Expect = Annotated[JsonObject, AfterValidator(_is_well_formed)]


def _has_media(content: Content) -> bool:
    return isinstance(content, list) and any(isinstance(part, FilePart) for part in content)


def _refuse_if_empty(field: str, content: Content) -> None:
    if not _has_media(content) and not text_of(content).strip():
        raise FieldError(field, "A message must not be empty.")


class Message(Strict):
    role: Literal["user", "assistant"] = "user"
    """An assistant's message is given as history, in place of asking the model."""
    text: Text | None = None
    content: Content | None = None
    expect: Expect = {}
    """What must happen in the turn that answers this message."""

    @model_validator(mode="after")
    def _says_one_thing(self) -> Self:
        if (self.text is None) == (self.content is None):
            raise FieldError("text", "Give either text or content.")
        _refuse_if_empty("text" if self.content is None else "content", self.said)
        if self.role == "assistant" and _has_media(self.said):
            raise FieldError("content", "An assistant's message can hold only text.")
        if self.role == "assistant" and self.expect:
            raise FieldError("expect", "Put expect on a user's message that the model answers.")
        if "ending" in self.expect:
            raise FieldError("expect.ending", "A turn has no ending. Put it in the case's expect.")
        if "state" in self.expect:
            raise FieldError("expect.state", "A turn has no state. Put it in the case's expect.")
        return self

    @property
    def said(self) -> Content:
        return self.content or self.text or ""


class Case(Strict):
    name: Label
    previous_names: list[Label] = Field(default_factory=list, max_length=100)
    """The case's earlier names, so that a rename in a file keeps its history."""
    test_type: TestType = "runner"
    """The default is `conversation` if there is a transcript or a simulated scenario."""
    content: Content | None = None
    transcript: list[Message] = Field(
        default_factory=list, max_length=2 * limits.CONVERSATION_TURNS
    )
    variables: dict[Identifier, Text] = Field(default_factory=dict)
    simulated_scenario: Text | None = None
    max_conversation_turns: int | None = Field(None, ge=1, le=limits.CONVERSATION_TURNS)
    """The most messages that the user may send, scripted ones included."""
    tags: list[Label] = Field(default_factory=list, max_length=100)
    repeats: int = Field(1, ge=1, le=limits.REPEATS)
    min_pass_rate: float = Field(1.0, gt=0, le=1)
    setup: Json = None
    """The Spec's sandbox starts from this for each run."""
    stubs: dict[str, Json] = Field(default_factory=dict)
    stub_rules: StubRules = Field(default_factory=dict)
    inputs: dict[str, Text] = Field(default_factory=dict)
    approve: dict[str, bool] = Field(default_factory=dict)
    replies: list[Text] | None = None
    """A stand-in repeats these in place of the model. An empty list allows no model call."""
    expect: Expect = Field(default_factory=dict)
    evaluations: list[Evaluation] = Field(default_factory=list)

    @model_validator(mode="after")
    def _can_be_played(self) -> Self:
        if "test_type" not in self.model_fields_set:
            self.test_type = self._implied_type
        if self.content is not None and self.transcript:
            raise FieldError("transcript", "Give either content or a transcript.")
        if self.content is None and not self.transcript and not self.simulated_scenario:
            raise FieldError(
                "content",
                "Give content, a transcript or a simulated_scenario.",
                rule="needs_message",
            )
        if self.simulated_scenario and self.test_type != "conversation":
            raise FieldError("simulated_scenario", "Only a conversation has a simulated user.")
        if self.simulated_scenario and not self.simulated_scenario.strip():
            raise FieldError("simulated_scenario", "Say what the simulated user wants.")
        if self.content is not None:
            _refuse_if_empty("content", self.content)
        elif self.transcript:
            self._check_what_is_asked()
        if self.transcript or self.simulated_scenario:
            self._check_length()
        return self

    def _check_what_is_asked(self) -> None:
        for index, (message, following) in enumerate(pairwise(self.transcript)):
            if message.expect and following.role == "assistant":
                raise FieldError(
                    f"transcript.{index}.expect",
                    "The reply to this message is given as history, so nothing happens in its "
                    "turn. Remove the expect, or the assistant's message after it.",
                )
        asked = len(self.asked)
        if not asked and not self.simulated_scenario:
            raise FieldError(
                "transcript",
                "No message is left for the model to answer. End with a user's message, "
                "or add a simulated_scenario.",
            )
        if self.test_type != "conversation" and (asked > 1 or self.transcript[-1].role != "user"):
            raise FieldError(
                "transcript",
                f"A {self.test_type} case asks one message, the last; each one before it needs "
                "the assistant's reply as history. For more, use test_type: conversation.",
                rule="one_message",
            )

    def _check_length(self) -> None:
        simulated = 1 if self.simulated_scenario else 0
        needed = self._scripted_turns + simulated
        if needed > limits.CONVERSATION_TURNS:
            limit = limits.CONVERSATION_TURNS - simulated
            raise FieldError("transcript", f"May have at most {limit} messages from the user.")
        if self.turn_cap < needed:
            also = ", and the simulated user needs a turn" if simulated else ""
            raise FieldError(
                "max_conversation_turns",
                f"Must be at least {needed}: it counts the scripted user messages too{also}.",
            )

    @property
    def _implied_type(self) -> TestType:
        return "conversation" if self.transcript or self.simulated_scenario else "runner"

    @property
    def script(self) -> list[Message]:
        """List the scripted messages, whether they were given as content or as a transcript."""
        if self.content is None:
            return self.transcript
        return [Message.model_construct(role="user", text=None, content=self.content, expect={})]

    @property
    def asked(self) -> list[tuple[int, Message]]:
        """List the user's messages whose reply is not given, each with its turn's number from 1."""
        script = self.script
        answered = [each.role == "assistant" for each in script[1:]] + [False]
        users = (pair for pair in zip(script, answered, strict=False) if pair[0].role == "user")
        return [(number, each) for number, (each, given) in enumerate(users, 1) if not given]

    @property
    def _scripted_turns(self) -> int:
        return sum(each.role == "user" for each in self.script)

    @property
    def turn_cap(self) -> int:
        """Return how many messages the user may send, scripted and simulated together."""
        default = max(limits.DEFAULT_CONVERSATION_TURNS, self._scripted_turns)
        return self.max_conversation_turns or default

    @property
    def opening(self) -> str:
        """Return the words of the first user message, if the case has one."""
        if self.content is not None:
            return text_of(self.content)
        return next((text_of(each.said) for each in self.script if each.role == "user"), "")

    def dump(self) -> dict[str, Any]:
        data = super().dump()
        data.pop("test_type", None)
        if self.test_type != self._implied_type:
            return {"name": self.name, "test_type": self.test_type, **data}
        return data

    @cached_property
    def body(self) -> dict[str, Any]:
        """Return the case without its name and tags, which is all that decides its result."""
        return {key: value for key, value in self.dump().items() if key not in LABELS}

    @cached_property
    def hash(self) -> str:
        return content_hash(self.body)
