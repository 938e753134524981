"""The validator's errors in plain words. Its own quote whole values, in Python's spelling."""

from typing import Any

from jsonschema import ValidationError

from engine.wording import clip, hidden_difference, listing, show

_OPTIONS_COMPARED = 20
_COMPARED_CHARACTERS = 1_000
_RULES = {
    "const": "must be {rule}, not {value}",
    "enum": "must be one of {rule}, not {value}",
    "minimum": "must be at least {rule}, not {value}",
    "maximum": "must be at most {rule}, not {value}",
    "exclusiveMinimum": "must be more than {rule}, not {value}",
    "exclusiveMaximum": "must be less than {rule}, not {value}",
    "multipleOf": "must be a multiple of {rule}, not {value}",
    "minLength": "must have a length of at least {rule}, and is {value}",
    "maxLength": "must have a length of at most {rule}, and is {value}",
    "minItems": "must have {rule} or more items, and is {value}",
    "maxItems": "must have {rule} or fewer items, and is {value}",
    "pattern": "must match the pattern {rule}, and is {value}",
    "uniqueItems": "must not repeat an item",
    "additionalProperties": "is not an allowed field",
    "anyOf": "fits none of the allowed forms: {value}",
    "oneOf": "must fit exactly one of the allowed forms: {value}",
    "None": "is not allowed",
}


def place(error: ValidationError) -> str:
    return clip(".".join(map(str, error.absolute_path)))


def explain(error: ValidationError) -> str:
    """What is wrong, to follow the name of the place."""
    keyword = str(error.validator)
    rule: Any = error.validator_value
    value: Any = error.instance
    if keyword == "required":
        return f"lacks the required {listing([show(key) for key in rule if key not in value])}"
    if keyword == "type":
        types = [rule] if isinstance(rule, str) else rule
        return f"must be of type {listing(types, 'or')}, not {show(value)}"
    if forms := [each for each in error.context or () if not each.path]:
        return "; or it ".join(map(explain, forms[:3]))
    template = _RULES.get(keyword, "breaks the rule {keyword}: {rule}")
    allowed: Any = {"const": [rule], "enum": rule}.get(keyword, ())
    remarks = (hidden_difference(each, value) for each in allowed[:_OPTIONS_COMPARED])
    is_short_text = isinstance(value, str) and len(value) <= _COMPARED_CHARACTERS
    remark = next(filter(None, remarks), "") if is_short_text else ""
    return template.format(keyword=keyword, rule=show(rule), value=show(value)) + remark
