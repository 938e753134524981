"""Defines the controls for documents, collections, inputs and approvals."""

from pathlib import PurePath
from typing import Any

from django.core.files.uploadedfile import UploadedFile

from dashboard.assistants.sections.offers import Offers
from dashboard.assistants.sections.tools import VALUE_TYPES, allowed_values
from dashboard.nested import (
    NAME,
    Checkbox,
    Choice,
    Group,
    Line,
    Named,
    Node,
    Number,
    Paragraph,
    Rows,
    pairs,
)
from engine import limits
from engine.formats.decoding import encoding_named
from engine.formats.documents import read_document

DOCUMENTS = Rows(
    "knowledge",
    "",
    Group(nodes=[Line("title", "Title"), Paragraph("text", "Text", rows=5)]),
    noun="document",
    title="title",
    gist="text",
    empty="No documents yet.",
)
_APPROVERS = {"user": "The user, in the conversation", "operator": "An operator, on your team"}


def knowledge(offers: Offers) -> list[Node]:
    return [DOCUMENTS]


def document_of(file: "UploadedFile[bytes]", encoding: str) -> tuple[dict[str, str], str | None]:
    """Return the document and any warning. A `ValueError` has a message for the user."""
    if (file.size or 0) > limits.UPLOAD_BYTES:
        raise ValueError(f"Larger than {limits.UPLOAD_BYTES // limits.MB} MB.")
    data = file.read()
    kind = "application/pdf" if data.startswith(b"%PDF-") else "text/plain"
    text, _, warning = read_document(data, kind, encoding_named(encoding) if encoding else None)
    return {"title": PurePath(file.name or "").stem[:200], "text": text}, warning


def collections(offers: Offers) -> list[Node]:
    text: dict[str, Any] = {"when": ("type", ["string"]), "size": "part", "more": True}
    numeric = text | {"when": ("type", ["number", "integer"])}
    sources = {"": "The model"} | {name: f"The input {name}" for name in offers.spec.inputs}
    field = [
        Line(NAME, "Field", code=True, size="part"),
        Choice("type", "Type", VALUE_TYPES, default="string", size="short"),
        Choice("from_input", "Filled by", sources, size="short"),
        Checkbox("required", "Required", size="short"),
        Line("description", "Meaning", more=True),
        Line("pattern", "Pattern", code=True, trim=False, **text),
        Number("max_length", "Characters at most", **text),
        Number("min", "At least", **numeric),
        Number("max", "At most", **numeric),
        *allowed_values(),
    ]
    collection = [
        Line(NAME, "Name", code=True, size="part", placeholder="leads"),
        Line("description", "When to save one", size="part"),
        Named("fields", "Fields", Group(nodes=field), noun="field", boxed=True),
    ]
    row, empty = Group(nodes=collection), "No collections yet."
    return [Named("collections", "", row, noun="collection", title=NAME, empty=empty)]


def inputs(offers: Offers) -> list[Node]:
    row = [
        Line(NAME, "Name", code=True, size="part", placeholder="phone"),
        Line("label", "Label on the form", size="part", placeholder="Phone number"),
        Checkbox("required", "Required", size="short"),
    ]
    return [Named("inputs", "", Group(nodes=row), noun="input", empty="No inputs yet.")]


def approvals(offers: Offers) -> list[Node]:
    tool = Choice(NAME, "Tool", offers.tools, size="part")
    approver = Choice("value", "Approved by", _APPROVERS, default="user", size="part")
    empty = "No tool needs approval." if offers.tools else "Add a tool first."
    return [pairs("approvals", "", tool, approver, noun="approval", empty=empty)]
