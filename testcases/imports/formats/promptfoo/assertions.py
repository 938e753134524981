"""Converts promptfoo's assertions to evaluations.

One that has no equivalent raises `Unsupported`.
"""

import csv
import io
import re
from collections.abc import Callable
from typing import Any

from engine.errors import Invalid, did_you_mean
from engine.formats.yaml_text import read_yaml
from engine.grading.checks import Evaluation
from engine.schema.base import Strict
from engine.wording import clip
from testcases.imports.formats.promptfoo.templates import Unsupported, as_text

Check = dict[str, Any]
Converter = Callable[[Any, Any], list[Check]]

_SIMILAR_BY_DEFAULT = 0.75
_MOST_CALLS = 100
_SCRIPTS = ("javascript", "python", "ruby")
_WITHOUT_AN_EQUAL = (
    *("answer-relevance", "assert-set", "bleu", "classifier", "contains-html", "contains-sql"),
    *("contains-xml", "context-faithfulness", "context-recall", "context-relevance"),
    *("conversation-relevance", "finish-reason", "gleu", "guardrails", "is-html", "is-refusal"),
    *("is-sql", "is-valid-function-call", "is-valid-openai-function-call", "is-xml"),
    *("is-valid-openai-tools-call", "levenshtein", "max-score", "meteor", "moderation"),
    *("perplexity", "perplexity-score", "pi", "rouge-n", "search-rubric", "select-best"),
    *("skill-used", "tool-call-f1", "trace-error-spans", "trace-span-count", "webhook"),
    *("trace-span-duration", "trajectory:goal-success", "trajectory:step-count"),
)


class _Validated(Strict):
    evaluations: list[Evaluation]


def evaluations_for(kind: str, value: Any, threshold: Any) -> list[Check]:
    positive = kind.removeprefix("not-")
    if positive in _SCRIPTS:
        raise Unsupported("scripts never run")
    if positive not in _CONVERTERS:
        hint = "" if positive in TYPES else did_you_mean(positive, TYPES)
        raise Unsupported(f"Greenroom has no such check{'.' if hint else ''}{hint}")
    checks = _CONVERTERS[positive](value, threshold)
    if kind != positive:
        if len(checks) > 1 and not isinstance(value, list):
            raise Unsupported("a negated range of calls has no equal here")
        checks = [check | {"negate": not check.get("negate")} for check in checks]
    checks = [{key: each[key] for key in each if each[key] is not None} for each in checks]
    try:
        _Validated.parse({"evaluations": checks})
    except Invalid as error:
        problem = error.problems[0]
        field = problem.field.split(".", 2)[-1]
        raise Unsupported(f"{'' if field.isdecimal() else field + ': '}{problem.message}") from None
    return checks


def _text(kind: str, *, ignore_case: bool | None = None) -> Converter:
    def convert(value: Any, threshold: Any) -> list[Check]:
        if kind in ("contains_any", "contains_all") and isinstance(value, str):
            value = _comma_separated(value)
        return [{"type": kind, "value": value, "ignore_case": ignore_case}]

    return convert


def _comma_separated(text: str) -> list[str]:
    """Split a list in which an item may be quoted, as `"1,000","free"`, or escape its commas."""
    if len(text) > csv.field_size_limit():
        raise Unsupported("its list is too long")
    # Any other backslash is an ordinary character, so it is doubled for the reader.
    escaped = re.sub(r'(\\[\\",])|\\', lambda found: found[1] or "\\\\", text.strip())
    lines = csv.reader(io.StringIO(escaped, newline=""), skipinitialspace=True, escapechar="\\")
    return [item.strip() for line in lines for item in line if item.strip()]


def _equals(value: Any, threshold: Any) -> list[Check]:
    if isinstance(value, dict | list):
        return [{"type": "json", "schema": {"const": value}}]
    return [{"type": "equals", "value": value}]


def _json(*, anywhere: bool | None) -> Converter:
    def convert(value: Any, threshold: Any) -> list[Check]:
        try:
            schema = read_yaml(value) if isinstance(value, str) else value
        except Invalid:
            raise Unsupported("its schema is neither JSON nor YAML") from None
        if anywhere and isinstance(schema, dict | None):
            # promptfoo looks for objects only, so `see [1]` holds no JSON there.
            schema = {"type": "object"} | (schema or {})
        return [{"type": "json", "schema": schema, "anywhere": anywhere}]

    return convert


def _word_count(value: Any, threshold: Any) -> list[Check]:
    bounds = value if isinstance(value, dict) else {"min": value, "max": value}
    return [{**bounds, "type": "word_count"}]


def _at_most(kind: str) -> Converter:
    return lambda value, threshold: [{"type": kind, "max": threshold}]


def _similar(value: Any, threshold: Any) -> list[Check]:
    if isinstance(value, list) and len(value) != 1:
        raise Unsupported("being similar to one of several texts has no equal here")
    text = value[0] if isinstance(value, list) else value
    least = _SIMILAR_BY_DEFAULT if threshold is None else threshold
    return [{"type": "similar", "value": text, "threshold": least}]


def _rubric(value: Any, threshold: Any) -> list[Check]:
    if isinstance(value, list):
        criteria = "".join(f"\n- {as_text(item)}" for item in value)
        value = f"Score each of these criteria, and give the average:{criteria}"
    return [{"type": "judge", "rubric": as_text(value), "threshold": threshold}]


def _factuality(value: Any, threshold: Any) -> list[Check]:
    return [{"type": "judge", "reference": as_text(value), "threshold": threshold}]


def _tool(value: Any) -> Any:
    name = value.get("name") if isinstance(value, dict) else value
    if name is None or (isinstance(value, dict) and "pattern" in value):
        raise Unsupported(
            f"a tool must be named in full, and {clip(as_text(value), 80)} names none"
        )
    return name


def _calls(tools: list[Any], **more: Any) -> Check:
    return {"type": "tool_sequence", "value": tools, **more}


def _tool_used(value: Any, threshold: Any) -> list[Check]:
    if not isinstance(value, dict):
        return [_calls([_tool(each)]) for each in (value if isinstance(value, list) else [value])]
    most = value.get("max")
    least = value.get("min", 1 if most is None else 0)
    if not all(isinstance(n, int) and 0 <= n <= _MOST_CALLS for n in (least, most or 0)):
        raise Unsupported(f"min and max must be whole numbers up to {_MOST_CALLS}")
    enough = [_calls([_tool(value)] * least)] if least or most is None else []
    return enough + ([] if most is None else [_calls([_tool(value)] * (most + 1), negate=True)])


def _tool_sequence(value: Any, threshold: Any) -> list[Check]:
    given = value if isinstance(value, dict) else {"steps": value}
    if not isinstance(steps := given.get("steps"), list):
        raise Unsupported("it lists no steps")
    return [_calls([_tool(step) for step in steps], mode=given.get("mode"))]


def _tool_arguments(value: Any, threshold: Any) -> list[Check]:
    if not isinstance(value, dict) or value.get("mode", "partial") != "partial":
        raise Unsupported("arguments can only be matched as a subset")
    return [_calls([{"tool": _tool(value), "args": value.get("args", value.get("arguments"))}])]


_CONVERTERS: dict[str, Converter] = {
    "equals": _equals,
    "contains": _text("contains"),
    "contains-any": _text("contains_any"),
    "contains-all": _text("contains_all"),
    "icontains": _text("contains", ignore_case=True),
    "icontains-any": _text("contains_any", ignore_case=True),
    "icontains-all": _text("contains_all", ignore_case=True),
    "starts-with": _text("starts_with"),
    "regex": _text("regex"),
    "is-json": _json(anywhere=None),
    "contains-json": _json(anywhere=True),
    "word-count": _word_count,
    "latency": _at_most("latency_ms"),
    "cost": _at_most("cost"),
    "similar": _similar,
    "llm-rubric": _rubric,
    "g-eval": _rubric,
    "model-graded-closedqa": _rubric,
    "factuality": _factuality,
    "model-graded-factuality": _factuality,
    "trajectory:tool-used": _tool_used,
    "trajectory:tool-sequence": _tool_sequence,
    "trajectory:tool-args-match": _tool_arguments,
}
TYPES = frozenset({*_CONVERTERS, *_SCRIPTS, *_WITHOUT_AN_EQUAL})
