"""Builds forms over nested data, such as a Spec. Untouched values come back unchanged."""

from dashboard.nested.form import NestedForm
from dashboard.nested.groups import NAME, Group, Named, Rows, pairs
from dashboard.nested.leaves import (
    Checkbox,
    Choice,
    Line,
    Lines,
    Number,
    Paragraph,
    Password,
    Value,
)
from dashboard.nested.node import ABSENT, Node

__all__ = [
    "ABSENT",
    "NAME",
    "Checkbox",
    "Choice",
    "Group",
    "Line",
    "Lines",
    "Named",
    "NestedForm",
    "Node",
    "Number",
    "Paragraph",
    "Password",
    "Rows",
    "Value",
    "pairs",
]
