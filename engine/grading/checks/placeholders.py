"""Fills `{{placeholders}}` in checks and expectations, as in the prompt. Guards are not filled."""

from collections.abc import Mapping
from typing import Any, TypeVar

from engine import patterns
from engine.comparison.matchers import VariableText, is_matcher
from engine.comparison.normalization import normalize
from engine.errors import RunError
from engine.grading.checks.base import Check
from engine.grading.checks.json_reply import IsJson
from engine.grading.checks.judge import Judge
from engine.grading.checks.similar import Similar
from engine.grading.checks.text import Regex
from engine.grading.checks.text_base import TextCheck
from engine.grading.checks.tool_sequence import ToolSequence, WantedCall
from engine.patterns.replies import names_words
from engine.patterns.syntax import Token, escape, tokens
from engine.templates import PLACEHOLDER, placeholders, render
from engine.wording import listing

Variables = Mapping[str, str]
AnyCheck = TypeVar("AnyCheck", bound=Check)


def fill_check(check: AnyCheck, variables: Variables) -> AnyCheck:
    """Return the check with its placeholders filled.

    Raise `RunError` for a placeholder that has no value, or that leaves nothing to check.
    """
    if getattr(check, "exact", False):
        return check
    fields: dict[str, Any] = {}
    if isinstance(check, Regex):
        fields["value"] = _fill_pattern(check.value, variables, ignore_case=check.ignore_case)
    elif isinstance(check, TextCheck | Similar):
        if isinstance(value := vars(check)["value"], list):
            fields["value"] = [_fill_text(each, variables) for each in value]
        else:
            fields["value"] = _fill_text(value, variables)
    elif isinstance(check, Judge):
        criteria = {"rubric": check.rubric, "reference": check.reference}
        fields = {name: _fill_text(text, variables) for name, text in criteria.items() if text}
    elif isinstance(check, IsJson):
        fields["value"] = fill_values(check.value, variables)
    elif isinstance(check, ToolSequence):
        fields["value"] = [
            each.model_copy(update={"args": fill_values(each.args, variables)})
            if isinstance(each, WantedCall)
            else each
            for each in check.value
        ]
    changed = {name: value for name, value in fields.items() if value != getattr(check, name)}
    return check.model_copy(update=changed) if changed else check


def fill_values(value: Any, variables: Variables) -> Any:
    """Copy a JSON value, such as an `expect`, and fill its texts. Keys stay as they are."""
    if is_matcher(value) and "$regex" in value:
        return {"$regex": _fill_pattern(value["$regex"], variables)}
    if isinstance(value, dict):
        return {key: fill_values(item, variables) for key, item in value.items()}
    if isinstance(value, list):
        return [fill_values(item, variables) for item in value]
    if not isinstance(value, str) or "{{" not in value:
        return value
    text = _render(value, variables)
    return VariableText(text) if PLACEHOLDER.fullmatch(value) else text


def _render(template: str, variables: Variables) -> str:
    return render(template, variables, what="check")


def _fill_text(template: str, variables: Variables) -> str:
    if "{{" not in template:
        return template
    text = _render(template, variables)
    if not normalize(text).strip():
        raise _emptied(template)
    return text


def _fill_pattern(template: str, variables: Variables, *, ignore_case: bool = False) -> str:
    if "{{" not in template or not (names := placeholders(template)):
        return template
    _render(template, variables)
    places = {found.start(): found for found in PLACEHOLDER.finditer(template)}
    parts, position = [], 0
    for token in tokens(template):
        if found := places.get(token.start):
            parts.append(f"(?:{escape(variables[found[1]])})")
            position = found.end()
        elif token.start >= position:
            parts.append(_fill_token(token, variables))
    pattern = "".join(parts)
    try:
        compiled = patterns.compile(pattern, ignore_case=ignore_case)
    except ValueError as error:
        raise RunError(f"The pattern cannot be used once it is filled in. {error}") from None
    has_blank = any(not variables[name].strip() for name in names)
    if patterns.matches_everything(compiled) or (has_blank and not names_words(pattern)):
        raise _emptied(template)
    return pattern


def _fill_token(token: Token, variables: Variables) -> str:
    """Fill the placeholders inside a character class, which gains the value's characters."""
    return PLACEHOLDER.sub(lambda found: escape(variables[found[1]]), token.source)


def _emptied(template: str) -> RunError:
    names = listing(["{{" + name + "}}" for name in placeholders(template)])
    return RunError(f"The check is empty once {names} is filled in. Give a value in variables.")
