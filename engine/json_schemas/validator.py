"""The jsonschema library, without the parts that fetch URLs, backtrack or run without end."""

import sys
from collections.abc import Iterator
from contextvars import ContextVar
from fractions import Fraction
from functools import cache, lru_cache, partial
from itertools import islice
from typing import Any

import attrs
import orjson
from jsonschema import Draft3Validator, Draft202012Validator, ValidationError, validators
from jsonschema.exceptions import best_match
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import specification_with

from engine import limits, patterns
from engine.errors import RunError
from engine.hashing import content_hash
from engine.json_schemas.messages import explain, place
from engine.patterns.unicode import validates
from engine.schema.base import FieldError
from engine.wording import clip, quote

_REPORTED = 5
_steps_left: ContextVar[int] = ContextVar("steps_left")

Errors = Iterator[ValidationError]


@lru_cache(maxsize=256)
def check(source: bytes) -> None:
    """Raises ValueError unless the schema can be used."""
    if len(source) > limits.SCHEMA_BYTES:
        raise ValueError(f"A JSON Schema may have at most {limits.SCHEMA_BYTES:,} bytes.")
    schema = orjson.loads(source)
    draft = _draft(schema)
    _steps_left.set(sys.maxsize)  # The meta-schema's work grows only with the schema's size.
    faults = _guarded(draft)(draft.META_SCHEMA).iter_errors(schema)
    if error := best_match(islice(faults, _REPORTED)):
        raise FieldError(place(error), f"Not valid in a JSON Schema: it {explain(error)}.")
    # The library matches these names with Python's own `re`, where it cannot be replaced.
    if b'"unevaluatedProperties":' in source and b'"patternProperties":' in source:
        raise ValueError("unevaluatedProperties cannot be used together with patternProperties.")
    root = specification_with(draft.ID_OF(draft.META_SCHEMA)).create_resource(schema)
    _check_parts(root, Registry().resolver_with_root(root))


def _draft(schema: dict[str, Any]) -> Any:
    if not isinstance(schema.get("$schema", ""), str):
        raise FieldError("$schema", "Must be text.")
    draft = validators.validator_for(schema, default=Draft202012Validator)
    if draft is Draft3Validator:
        raise FieldError("$schema", "Use draft 4 or later.")
    return draft


def _check_parts(resource: Any, resolver: Any) -> None:
    schema = resource.contents
    if not isinstance(schema, dict):
        return
    for pattern in (schema.get("pattern", ""), *schema.get("patternProperties", ())):
        patterns.compile(pattern)
    for reference in (str(schema[key]) for key in ("$ref", "$dynamicRef") if key in schema):
        if not reference.startswith("#"):
            raise ValueError(f'$ref {quote(reference)} must point within the schema, from "#".')
        try:
            target = resolver.lookup(reference).contents
        except (Unresolvable, ValueError, TypeError):
            target = None
        if not isinstance(target, dict | bool):
            raise ValueError(f"$ref {quote(reference)} points at no part of the schema.")
    for part in resource.subresources():
        if isinstance(part.contents, dict):
            _check_parts(part, resolver.in_subresource(part))


def violations(source: bytes, value: Any) -> list[str]:
    # Work may grow with the schema and the value, but references may not multiply it.
    _steps_left.set(2_000 + len(source) // 4 + 10 * len(orjson.dumps(value)))
    try:
        errors = list(islice(_validator(source).iter_errors(value), _REPORTED))
    except RunError:
        raise
    except RecursionError:
        raise RunError("The JSON Schema's references go round in a circle.") from None
    except Exception as error:  # A reference may lead to an object that is no schema.
        raise RunError(f"The JSON Schema cannot be applied: {clip(str(error))}") from None
    causes = (best_match([error]) for error in errors)
    return list(dict.fromkeys(f"{place(e) or 'The value'} {explain(e)}." for e in causes))


@lru_cache(maxsize=256)
def _validator(source: bytes) -> Any:
    schema = orjson.loads(source)
    return _guarded(_draft(schema))(schema, registry=Registry())


@cache
def _guarded(draft: Any) -> Any:
    keywords = {
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "additionalProperties": _additional_properties,
        "uniqueItems": _unique_items,
        "multipleOf": _multiple_of,
    }
    guarded = validators.extend(draft, keywords)  # type: ignore[no-untyped-call]
    guarded.evolve = _step_into
    return guarded


def _step_into(validator: Any, **changes: Any) -> Any:
    """Counts each subschema, and keeps our keywords even if it names a `$schema` of its own."""
    if (left := _steps_left.get()) <= 0:
        raise RunError("The JSON Schema takes too much work to apply. Simplify its references.")
    _steps_left.set(left - 1)
    return attrs.evolve(validator, **changes)


def _pattern(validator: Any, pattern: str, value: Any, schema: Any) -> Errors:
    if isinstance(value, str) and not validates(pattern, value):
        yield ValidationError("")


def _pattern_properties(validator: Any, rules: dict[str, Any], value: Any, schema: Any) -> Errors:
    if isinstance(value, dict):
        for pattern, rule in rules.items():
            for key in filter(partial(validates, pattern), value):
                yield from validator.descend(value[key], rule, path=key, schema_path=pattern)


def _additional_properties(validator: Any, rule: Any, value: Any, schema: Any) -> Errors:
    if not isinstance(value, dict):
        return
    named = schema.get("patternProperties", ())
    for key, item in value.items():
        if key in schema.get("properties", ()) or any(validates(each, key) for each in named):
            continue
        if rule is False:
            yield ValidationError("", path=[key])
        else:
            yield from validator.descend(item, rule, path=key)


def _unique_items(validator: Any, unique: bool, value: Any, schema: Any) -> Errors:
    """The library compares every pair of objects; hashing takes one pass."""
    if unique and isinstance(value, list) and len(set(map(content_hash, value))) < len(value):
        yield ValidationError("")


def _multiple_of(validator: Any, unit: float, value: Any, schema: Any) -> Errors:
    """By the numbers as written: in floating point, 19.99 is no multiple of 0.01."""
    if validator.is_type(value, "number") and Fraction(repr(value)) % Fraction(repr(unit)):
        yield ValidationError("")
