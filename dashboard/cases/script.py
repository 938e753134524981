"""Defines the controls for a case's messages, and converts between them and the Case."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from dashboard.cases.expectations import expectations
from dashboard.nested import ABSENT, Choice, Group, Line, Node, Paragraph, Rows
from dashboard.nested.node import FormState
from engine.errors import Problem
from engine.schema.spec import Spec

Data = dict[str, Any]

FORM_KEYS = ("message", "history", "transcript")
_ONE_CALL = ("test_type", ["runner", "streaming"])
CONVERSATION = ("test_type", ["conversation"])
_OWN_EXPECTATIONS = re.compile(r"(message|history\.\w+)\.expect\.")
_ROLES = {"user": "User", "assistant": "Assistant"}
_PARTS = {
    "image": "Image",
    "audio": "Audio",
    "video": "Video",
    "url": "Web page or document",
    "text": "More text",
}


@dataclass
class Upload(Line):
    """This takes a link, or a file that is uploaded at once so that a refused form keeps it."""

    def draw(self, state: FormState, name: str) -> SafeString:
        context = {"control": super().draw(state, name), "name": name, "uri": state.texts.get(name)}
        return render_to_string("cases/upload.html", context)


@dataclass
class Attachments(Rows):
    """These rows hold a message's parts, except a leading text, which has its own control."""

    def take(self, state: FormState, name: str, path: str, original: Any) -> Any:
        text = f"{name.rpartition('.')[0]}.text"
        state.places[path] = text
        rows = enumerate(self._rows(state, name, original), bool(state.texts.get(text)))
        found = [self.row.read(state, own, f"{path}.{at}", stored) for at, (own, stored) in rows]
        return found or ABSENT


def _split_message(message: Data) -> Data:
    content = message.get("content")
    if isinstance(content, str):
        return message | {"text": content, "content": []}
    if content and content[0].get("text"):
        return message | {"text": content[0]["text"], "content": content[1:]}
    return dict(message)


def _join_message(row: Data) -> Data:
    text, parts = row.pop("text", ""), row.pop("content", [])
    if not parts:
        return row | {"text": text}
    return row | {"content": ([{"type": "text", "text": text}] if text else []) + parts}


def _message(*nodes: Node, key: str = "", **options: Any) -> Group:
    return Group(key, nodes=nodes, split=_split_message, join=_join_message, **options)


def _attachments(**options: Any) -> Attachments:
    files = ("type", ["image", "audio", "video", "url"])
    part = Group(
        nodes=[
            Choice("type", "Kind", _PARTS, default="image", size="short"),
            Upload("file_uri", "Link or file", placeholder="https://…", size="part", when=files),
            Line("mime_type", "Media type", placeholder="Automatic", size="short", when=files),
            Paragraph("text", "Text", size="part", when=("type", ["text"])),
        ],
        join=lambda row: {"type": "image"} | row,
    )
    return Attachments("content", "", part, noun="attachment", ordered=True, boxed=True, **options)


def script_nodes(spec: Spec, data: Data, posted: Collection[str]) -> tuple[list[Node], Node]:
    """Return the controls for the messages, and the control for a single message's history."""
    role = Choice("role", "From", _ROLES, default="user", size="short")
    text = Paragraph("text", "Text", size="part", rows=1)
    own = expectations(spec, "Expectations of this turn", of_turn=True, more=True)
    # One call has no use for a turn's own expectations, unless it was given some.
    has_own = any("expect" in each for each in (data.get("message", {}), *data.get("history", [])))
    extra = [own] if has_own or any(map(_OWN_EXPECTATIONS.match, posted)) else []
    message = _message(
        Paragraph("text", "Message", rows=3, placeholder="What the user says"),
        _attachments(),
        *extra,
        key="message",
        when=_ONE_CALL,
    )
    transcript = Rows(
        "transcript",
        "Scripted messages",
        _message(role, text, _attachments(more=True), own),
        help="Sent in order. A message from the assistant is given as history, in place of asking.",
        noun="message",
        ordered=True,
        boxed=True,
        when=CONVERSATION,
    )
    history = Rows(
        "history",
        "History",
        _message(role, text, _attachments(more=True), *extra),
        help="What was said before the message. Follow each user's message with its reply.",
        noun="earlier message",
        ordered=True,
        boxed=True,
        when=_ONE_CALL,
        more=True,
    )
    return [message, transcript], history


def to_form(case: Data) -> Data:
    """Convert a Case's data for the form: state its type, and put messages under `FORM_KEYS`."""
    data = {key: value for key, value in case.items() if key not in ("content", "transcript")}
    talks = case.get("transcript") or case.get("simulated_scenario")
    data.setdefault("test_type", "conversation" if talks else "runner")
    said = [{"content": case["content"]}] if case.get("content") else case.get("transcript", [])
    if data["test_type"] == "conversation":
        return data | ({"transcript": said} if said else {})
    if said:
        data["message"] = said[-1]
    return data | ({"history": said[:-1]} if said[:-1] else {})


def from_form(data: Data, before: Data) -> Data:
    """Convert the form's data to a Case's. Untouched messages keep their shape, and so the hash."""
    case, drawn = {key: data[key] for key in data if key not in FORM_KEYS}, to_form(before)
    if all(data.get(key) == drawn.get(key) for key in FORM_KEYS):
        return case | {key: before[key] for key in ("content", "transcript") if key in before}
    if data.get("test_type") == "conversation":
        return case | {"transcript": data.get("transcript", [])}
    message = data.get("message", {"text": ""})
    if "history" in data or "expect" in message:
        return case | {"transcript": [*data.get("history", []), message]}
    return case | {"content": message.get("content") or message.get("text", "")}


def in_form(problem: Problem, data: Data) -> Problem:
    """Translate the path of a problem in the Case to the path that the form uses."""
    head, _, rest = problem.field.partition(".")
    if head not in ("content", "transcript"):
        return problem
    talks = data.get("test_type") == "conversation"
    if problem.rule == "needs_message":
        advice = "Add a message, or a scenario." if talks else "Write the user's message."
        return Problem("transcript" if talks else "message.text", advice)
    if talks:
        if head == "content":
            return Problem(f"transcript.0.{problem.field}", problem.message)
        return problem
    if problem.rule == "one_message":
        advice = "Follow each user's message here with its reply, or make the type Conversation."
        return Problem("history", advice)
    last = f"transcript.{len(data.get('history', []))}."
    if head == "content" or problem.field.startswith(last):
        return Problem(f"message.{problem.field.removeprefix(last)}", problem.message)
    return Problem(rest, problem.message).under("history")
