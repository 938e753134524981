"""Finds misspelt keywords. JSON Schema ignores unknown ones, so a check would pass without them."""

from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

from engine.wording import quote

_BY_NAME = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_NESTED = (
    *("items", "prefixItems", "additionalItems", "additionalProperties", "propertyNames"),
    *("unevaluatedItems", "unevaluatedProperties", "contains", "contentSchema"),
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else"),
)
_KEYWORDS = (
    *_BY_NAME,
    *_NESTED,
    *("type", "enum", "const", "required", "dependentRequired", "dependencies", "pattern"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "format"),
    *("minLength", "maxLength", "minItems", "maxItems", "uniqueItems", "minContains"),
    *("maxContains", "minProperties", "maxProperties", "$ref", "$dynamicRef", "$recursiveRef"),
)
# These describe a value, and test nothing.
_NOTES = (
    *("title", "description", "default", "examples", "example", "deprecated", "readOnly"),
    *("writeOnly", "nullable", "id", "$id", "$schema", "$comment", "$anchor", "$dynamicAnchor"),
    *("$recursiveAnchor", "contentEncoding", "contentMediaType", "propertyOrdering", "enumNames"),
)
_MISSPELT_FROM = 0.8


def keyword_mistakes(schema: Any) -> Iterator[str]:
    if isinstance(schema, dict) and schema and schema.keys().isdisjoint((*_KEYWORDS, *_NOTES)):
        yield "The schema has no keyword, so any JSON fits it. List its fields under properties."
    yield from _misspelt(schema)


def _misspelt(schema: Any) -> Iterator[str]:
    for item in schema if isinstance(schema, list) else ():
        yield from _misspelt(item)
    for key, value in schema.items() if isinstance(schema, dict) else ():
        if key in _BY_NAME and isinstance(value, dict):
            yield from _misspelt(list(value.values()))
        elif key in _NESTED:
            yield from _misspelt(value)
        elif key not in _KEYWORDS and key not in _NOTES and not key.startswith("x-"):
            for close in get_close_matches(key[:100], _KEYWORDS, 1, _MISSPELT_FROM):
                yield f'{quote(key)} is no keyword, so it checks nothing. Did you mean "{close}"?'
