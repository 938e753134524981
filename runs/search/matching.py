"""Tells whether a run's stored log holds what a search asks for.

It reads the stored JSON, which is many times quicker than building a `RunLog`. Both of the log's
formats keep turns and steps in the same shape.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import orjson

from engine.comparison.normalization import comparable_value
from runs.search.requests import ANY_EVALUATION
from workspaces.db.search import fold_case

_Stored = dict[str, Any]


def searchable(text: str) -> str:
    """Leave out the differences of letter case, Unicode form, white space and curly quotes."""
    plain = text.lower() if text.isascii() else fold_case(comparable_value(text))
    return " ".join(plain.split())


def says(log: _Stored, phrase: str) -> bool:
    """Tell whether one of the things said holds the phrase, which must be `searchable`."""
    return bool(phrase) and any(text and phrase in searchable(text) for text in _said(log))


def calls(log: _Stored, tool: str) -> bool:
    steps = (step for turn in log["turns"] for step in turn["steps"])
    return any(s["type"] == "tool_call" and s["tool"].casefold() == tool.casefold() for s in steps)


def fails(summary: _Stored, evaluation: str) -> bool:
    wanted = evaluation.casefold()
    return any(
        each["outcome"] == "failed" and wanted in (ANY_EVALUATION, each["name"].casefold())
        for each in summary.get("evaluations", ())
    )


def _said(log: _Stored) -> Iterator[str | None]:
    for turn in log["turns"]:
        yield from (part.get("text") for part in turn["content"])
        yield turn["reply"]
        yield from (each for each in turn["candidates"] if each != turn["reply"])
        for step in turn["steps"]:
            if step["type"] == "tool_call":
                yield from _values([step["arguments"], step["result"], step["error"]])
            elif step["type"] == "form":
                yield from step["values"].values()
            elif step["type"] == "model_call" and step["role"] == "assistant":
                yield step["reply"] if step["reply"] != turn["reply"] else None


def _values(data: Any) -> Iterator[str]:
    """Yield the texts and numbers in a tool's data, which may itself be JSON written as text."""
    waiting = [data]
    while waiting:
        value = waiting.pop()
        if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
            with suppress(orjson.JSONDecodeError):
                value = orjson.loads(value)
        if isinstance(value, dict | list):
            waiting += value.values() if isinstance(value, dict) else value
        elif value is not None and not isinstance(value, bool):
            yield str(value)
