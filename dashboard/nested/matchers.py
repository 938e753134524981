"""Defines the controls for a wanted value, which is a plain value or a matcher."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from dashboard.nested.groups import NAME, Data, Group, Named
from dashboard.nested.leaves import Choice, Line, Lines, Value
from dashboard.nested.node import ABSENT, Node
from engine import limits
from engine.comparison.matchers import RANGE, WORDS, is_matcher
from engine.schema.spec import Spec

WantsText = Callable[[str], bool]

ITEM = "[]"
"""This ends the path of a list's items, where `wants_text` is asked about them."""
_COMPARISONS = {
    "is": "Is",
    "one_of": "Is one of",
    "range": "Is in a range",
    "regex": "Matches a pattern",
    "any_order": "Lists, in any order",
    "present": "Is given",
    "absent": "Is left out",
}


def text_arguments(spec: Spec) -> set[tuple[str, str]]:
    """Return the tool and name of each argument in which a typed number is meant as text."""
    found = set()
    for tool in spec.tools:
        for name, schema in tool.parameters.get("properties", {}).items():
            items = schema.get("items") if isinstance(schema, dict) else None
            for own, part in ((name, schema), (name + ITEM, items)):
                if isinstance(part, dict) and part.get("type") == "string":
                    found.add((tool.id, own))
    return found


def wanted_values(
    key: str,
    label: str,
    *,
    heading: str = "Argument",
    suggestions: Sequence[str] = (),
    wants_text: WantsText = lambda path: False,
    **options: Any,
) -> Named:
    """Build rows that each name a key, and say what its value must be."""
    nodes = [
        Line(NAME, heading, size="part", suggestions=suggestions),
        *_controls(list(_COMPARISONS), wants_text),
    ]
    return Named(key, label, Group(nodes=nodes), unpack=_as_row, pack=_as_wanted, **options)


def field_matcher(key: str, wants_text: WantsText, **options: Any) -> Group:
    """Build the controls for a matcher on a record's field, which holds one plain value."""
    nodes = _controls(["one_of", "range", "regex"], wants_text)
    return Group(key, "", nodes, split=_as_row, join=_as_wanted, **options)


def wanted_json(key: str, label: str, **options: Any) -> Group:
    """Build rows for the fields of a JSON value, each named by a path such as `order.status`."""
    nodes = [
        wanted_values("fields", "", heading="Field, such as order.status", noun="field"),
        Value("json", "Or as JSON", rows=3, code=True, more=True, inline=True),
    ]
    return Group(key, label, nodes, split=_as_fields, join=_from_fields, **options)


def _as_fields(wanted: Any) -> Data:
    """List a value's fields by their paths, unless the paths would not give the value back."""
    fields = {"fields": dict(_leaves(wanted, ""))}
    has_names = all(path and path == path.strip() for path in fields["fields"])
    return fields if has_names and _from_fields(fields) == wanted else {"json": wanted}


def _leaves(wanted: Any, path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(wanted, dict) and wanted and WORDS.isdisjoint(wanted):
        for key, item in wanted.items():
            yield from _leaves(item, f"{path}.{key}" if path else key)
    else:
        yield path, wanted


def _from_fields(data: Data) -> Any:
    """Lay the rows over the JSON. Where two name the same place, the later one counts."""
    wanted = data.get("json", ABSENT)
    for path, value in data.get("fields", {}).items():
        wanted = _with_field(wanted, path.split(".", limits.NESTING), value)
    return wanted


def _with_field(wanted: Any, keys: list[str], value: Any) -> Any:
    if not keys:
        return value
    fields = wanted if isinstance(wanted, dict) else {}
    return fields | {keys[0]: _with_field(fields.get(keys[0]), keys[1:], value)}


def _controls(comparisons: list[str], wants_text: WantsText) -> list[Node]:
    def of(*chosen: str) -> Data:
        return {"when": ("comparison", chosen), "inline": True}

    offered = {each: _COMPARISONS[each] for each in comparisons}
    option = Value(wants_text=wants_text)
    item = Value(wants_text=lambda path: wants_text(path + ITEM))
    controls: list[Node] = [
        Value("value", "Value", size="part", wants_text=wants_text, **of("is", "")),
        Lines("one_of", "Values, one on each line", entry=option, size="part", **of("one_of")),
        Lines("any_order", "Items, one on each line", entry=item, size="part", **of("any_order")),
        Value("min", "At least", placeholder="At least", size="short", **of("range")),
        Value("max", "At most", placeholder="At most", size="short", **of("range")),
        Line("regex", "Pattern", code=True, trim=False, size="part", **of("regex")),
    ]
    return [
        Choice("comparison", "Comparison", offered, default=comparisons[0], size="short"),
        *(each for each in controls if each.when and offered.keys() & each.when[1]),
    ]


def _as_row(wanted: Any) -> Data:
    """Turn a wanted value into a row. One that the controls cannot show stays JSON."""
    if is_matcher(wanted):
        operands = {word[1:]: operand for word, operand in wanted.items()}
        [(word, operand), *_] = operands.items()
        if word == "absent":
            return {"comparison": "absent" if operand else "present"}
        if wanted.keys() <= RANGE:
            return {"comparison": "range", **operands}
        if word == "regex" or not any(isinstance(each, str) and "\n" in each for each in operand):
            return {"comparison": word, **operands}
    return {"comparison": "is", "value": wanted}


def _as_wanted(row: Data) -> Any:
    match row.get("comparison", "is"):
        case "absent" | "present" as comparison:
            return {"$absent": comparison == "absent"}
        case "range":
            return {f"${end}": row[end] for end in ("min", "max") if end in row} or {"$min": None}
        case "regex":
            return {"$regex": row.get("regex", "")}
        case "one_of" | "any_order" as word:
            return {f"${word}": row.get(word, [])}
    return row.get("value", "")
