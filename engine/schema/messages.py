"""Says in plain words what pydantic found wrong. Its own messages speak of strings and inputs."""

from pydantic_core import ErrorDetails

_NUMBER = "Must be a number, such as 1500 or 0.7, without commas."
_WHOLE = "Must be a whole number."
_MESSAGES = {
    "string_type": "Must be text.",
    "string_unicode": "Must be text.",
    "string_too_short": "Must have at least {min_length} characters.",
    "string_too_long": "Must have at most {max_length:,} characters.",
    "too_short": "Must have at least {min_length} entries.",
    "too_long": "Must have at most {max_length:,} entries.",
    "greater_than": "Must be more than {gt}.",
    "greater_than_equal": "Must be at least {ge}.",
    "less_than": "Must be less than {lt}.",
    "less_than_equal": "Must be at most {le}.",
    "decimal_max_places": "Must have at most {decimal_places} digits after the point.",
    "none_required": "Must be left empty.",
    "invalid_key": "Must be named by text.",
    **dict.fromkeys(("int_type", "int_parsing", "int_from_float", "int_parsing_size"), _WHOLE),
    **dict.fromkeys(("float_type", "float_parsing", "finite_number"), _NUMBER),
    **dict.fromkeys(("decimal_type", "decimal_parsing"), _NUMBER),
    **dict.fromkeys(("bool_type", "bool_parsing"), "Must be true or false."),
    **dict.fromkeys(("list_type", "tuple_type", "set_type", "frozen_set_type"), "Must be a list."),
    **dict.fromkeys(("uuid_type", "uuid_parsing"), "Must be an id, which is a UUID."),
    **dict.fromkeys(
        ("datetime_type", "datetime_parsing", "datetime_from_date_parsing", "timezone_aware"),
        "Must be a date and time with its zone, such as 2030-01-31T12:00:00Z.",
    ),
}
_PATTERNS = {
    r"^[A-Za-z_][A-Za-z0-9_-]{0,63}$": (
        "Use letters, digits, _ and - only, starting with a letter, and at most 64 of them."
    ),
    r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$": (
        "Use letters, digits, _ and - only, not starting with _ or -, and at most 64 of them."
    ),
    r"^[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}$": (
        "Use letters, digits, _, . and - only, not starting with . or -, and at most 64 of them."
    ),
    r"^[A-Za-z0-9_-]{1,64}$": "Use letters, digits, _ and - only, and at most 64 of them.",
}
_OTHER_PATTERN = "Is empty, too long, or holds a space or another character that is not allowed."


def plain_message(error: ErrorDetails) -> str:
    kind, context = error["type"], error.get("ctx", {})
    if kind == "string_pattern_mismatch":
        return _PATTERNS.get(context["pattern"], _OTHER_PATTERN)
    if kind in ("string_too_short", "too_short") and context["min_length"] == 1:
        return "Must not be empty."
    if kind in _MESSAGES:
        return _MESSAGES[kind].format(**context)
    return error["msg"].replace("Input should", "Must", 1).rstrip(".") + "."
