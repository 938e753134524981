"""Forms over nested data, such as a Spec. What nobody touched comes back exactly as it was."""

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
