"""`save_<collection>` makes a record, if the collection's field rules accept it."""

import math
from collections.abc import Mapping
from typing import Any

import orjson

from engine.comparison.matching import is_equal
from engine.errors import did_you_mean
from engine.logs.steps import Record, ToolCall
from engine.patterns.unicode import validates
from engine.schema.tools import SHOW_FORM, Collection, RecordField

_YES_NO = {"true": True, "yes": True, "false": False, "no": False}


def describe(name: str, collection: Collection) -> tuple[str, dict[str, Any]]:
    fields = collection.fields
    asked = {key: field for key, field in fields.items() if not field.from_input}
    text = collection.description or f"Save a record in {name}."
    if inputs := [field.from_input for field in fields.values() if field.from_input]:
        text += f" The answers to {SHOW_FORM} are added for you: {', '.join(inputs)}."
    return text, {
        "type": "object",
        "properties": {key: _property(field) for key, field in asked.items()},
        "required": [key for key, field in asked.items() if field.required],
    }


def _property(field: RecordField) -> dict[str, Any]:
    # Servers that turn a schema into a grammar refuse many patterns, so these two go in words.
    words = [
        field.description,
        f"Must match {field.pattern}" if field.pattern else "",
        f"At most {field.max_length} characters." if field.max_length else "",
    ]
    rules = {
        "type": field.type,
        "description": " ".join(filter(None, words)) or None,
        "enum": field.enum,
        "minimum": field.min,
        "maximum": field.max,
    }
    return {key: value for key, value in rules.items() if value is not None}


def prepare(call: ToolCall, name: str, collection: Collection, inputs: Mapping[str, str]) -> Record:
    """Build the record that a call asks for, or raise a `ValueError` naming each broken rule.

    No message quotes a value, since it may have come from a form.
    """
    record = Record(collection=name, fields={})
    faults = [
        f"{key[:64]} is not a field of {name}.{did_you_mean(key, collection.fields)}"
        for key in [key for key in call.arguments if key not in collection.fields][:10]
    ]
    for key, field in collection.fields.items():
        if field.from_input:
            value = _from_text(inputs.get(field.from_input), field)
            if key in call.arguments:
                call.warning = f"The model's value for {key} was ignored: only the form fills it."
        else:
            value = call.arguments.get(key)
        if field.type == "integer" and isinstance(value, float) and _is_whole(value):
            value = int(value)
        if value is None or (isinstance(value, str) and not value.strip()):
            if field.required:
                ask = f" Ask for {field.from_input} with {SHOW_FORM}." if field.from_input else ""
                faults.append(f"{key} is required.{ask}")
        elif rule := _broken_rule(field, value):
            faults.append(f"{key} {rule}.")
        else:
            record.fields[key] = value
    if faults:
        raise ValueError(f"The record was not saved in {name}: {' '.join(faults)}")
    return record


def _is_whole(number: float) -> bool:
    return number.is_integer() and abs(number) < 2**63


def _from_text(text: str | None, field: RecordField) -> Any:
    """Convert a form's answer to the field's type. Other text stays text, and is refused."""
    if text is None or field.type == "string":
        return text
    if field.type == "boolean":
        return _YES_NO.get(text.strip().lower(), text)
    try:
        number = float(text)
    except ValueError:
        return text
    if not math.isfinite(number):
        return text
    return int(text) if text.strip().isdecimal() and _is_whole(number) else number


def _broken_rule(field: RecordField, value: Any) -> str | None:
    if not field.takes(value):
        return f"must be of type {field.type}"
    if field.enum is not None and not any(is_equal(each, value) for each in field.enum):
        return f"must be one of {orjson.dumps(field.enum).decode()} (enum)"
    if isinstance(value, str):
        if field.max_length is not None and len(value) > field.max_length:
            return f"must have at most {field.max_length} characters (max_length)"
        if field.pattern is not None and not validates(field.pattern, value):
            return f"must match the pattern {field.pattern}"
    elif field.min is not None and value < field.min:
        return f"must be at least {field.min:.15g} (min)"
    elif field.max is not None and value > field.max:
        return f"must be at most {field.max:.15g} (max)"
    return None
