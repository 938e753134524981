"""Finds wanted arguments that no call can have, because the tool's schema rules them out."""

from collections.abc import Iterator
from typing import Any

from engine.comparison.matchers import VariableText, bounds, is_matcher, plain_key
from engine.comparison.matching import is_subset
from engine.errors import did_you_mean
from engine.schema.tools import Tool
from engine.wording import listing, quote, show

_COMBINED = {"$ref", "allOf", "anyOf", "oneOf", "patternProperties"}
_NOUNS = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
    "object": "an object",
    "null": "null",
}


def argument_mistakes(tool: Tool, wanted: dict[str, Any]) -> Iterator[str]:
    """Yield the mistakes in `wanted`. It is matched as a subset, so it may leave arguments out."""
    return (f"The tool {tool.id} {each}" for each in value_mistakes(tool.parameters, wanted, ""))


def value_mistakes(schema: Any, value: Any, path: str) -> Iterator[str]:
    """Yield why the schema rules a wanted value out, in words that follow the owner's name."""
    if not isinstance(schema, dict):
        return
    if is_matcher(value) and value.keys() & {"$absent", "$one_of"}:
        for option in value.get("$one_of", ()):
            yield from value_mistakes(schema, option, path)
        return
    for branches in filter(None, (schema.get("anyOf"), schema.get("oneOf"))):
        found = [next(value_mistakes(branch, value, path), "") for branch in branches]
        if all(found):
            yield found[0]
    types = schema.get("type", [])
    types = [types] if isinstance(types, str) else types
    options = [schema["const"]] if "const" in schema else schema.get("enum")
    if types and not _types_of(value).intersection(types):
        takes = listing([_NOUNS.get(each, each) for each in types], "or")
        is_scalar = isinstance(value, int | float)
        advice = " Put it in quotes." if is_scalar and "string" in types else ""
        yield f"takes {takes} as {path}, so {show(value)} never matches.{advice}"
    elif options and not any(is_subset(value, option) for option in options):
        takes = listing([show(option) for option in options], "or")
        yield f"takes {takes} as {path}, so {show(value)} never matches."
    elif is_matcher(value):
        yield from (
            value_mistakes(schema, value["$any_order"], path) if "$any_order" in value else ()
        )
        low, high = bounds(value)
        if low > schema.get("maximum", low) or high < schema.get("minimum", high):
            yield f"takes no such number as {path}, so {show(value)} never matches."
    elif isinstance(value, dict):
        yield from _of_object(schema, value, f"{path}." if path else "")
    elif isinstance(value, list) and "prefixItems" not in schema:
        for index, item in enumerate(value):
            yield from value_mistakes(schema.get("items"), item, f"{path}.{index}")


def _of_object(schema: dict[str, Any], value: dict[str, Any], prefix: str) -> Iterator[str]:
    """Yield the mistakes in an object.

    An undeclared argument is one if the schema forbids it, or declares a very similar name.
    """
    declared, extra = schema.get("properties", {}), schema.get("additionalProperties")
    for written, item in value.items():
        name = plain_key(written)
        if name in declared:
            yield from value_mistakes(declared[name], item, prefix + name)
        elif not schema.keys() & _COMBINED:
            close = did_you_mean(name, declared)
            if extra is False or (extra is None and close):
                hint = close or f" It has {listing(list(declared)) or 'none'}."
                yield f"has no argument {quote(prefix + name)}.{hint}"


def _types_of(value: Any) -> set[str]:
    if is_matcher(value):
        kinds = {"$any_order": {"array"}, "$regex": {"string"}}
        return kinds.get(next(iter(value)), {"number", "integer"})
    match value:
        case bool():
            return {"boolean"}
        case int() | float():
            return {"number", "integer"} if value % 1 == 0 else {"number"}
        case VariableText():
            return {"string", "number", "integer", "boolean"}
        case str():
            return {"string"}
        case list():
            return {"array"}
        case dict():
            return {"object"}
    return {"null"}
