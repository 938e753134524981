"""The options with which `save-test` and `import` say what should have happened."""

from typing import Annotated, Any

import typer

from greenroom.errors import UsageError
from greenroom.yaml_text.reading import YamlError, parse

WentWrongOption = Annotated[
    bool,
    typer.Option(
        "--went-wrong",
        help="Make a case that fails on the bug. Alone, it forbids the tools that had effects.",
    ),
]
ExpectOption = Annotated[
    list[str] | None,
    typer.Option(
        "--expect",
        metavar="KEY=VALUE",
        help="What should happen, as tool:refund=not_called or 'tool:refund={amount: 40}'.",
    ),
]
EvaluationOption = Annotated[
    list[str] | None,
    typer.Option(
        "--evaluation", metavar="YAML", help="A check, as '{type: contains, value: sorry}'."
    ),
]


def stated_checks(expect: list[str] | None, evaluations: list[str] | None) -> dict[str, Any]:
    """Return the request's `expect` and `evaluations`, without one that is empty."""
    if any("=" not in option for option in expect or ()):
        raise UsageError("--expect takes KEY=VALUE, such as tool:refund=not_called.")
    pairs = [option.split("=", 1) for option in expect or ()]
    wanted = {key.strip(): _value("--expect", text) for key, text in pairs}
    if len(wanted) < len(pairs):
        raise UsageError("--expect names a key twice. For several calls, give one list of them.")
    checks = [_value("--evaluation", text) for text in evaluations or ()]
    return {name: given for name, given in (("expect", wanted), ("evaluations", checks)) if given}


def stated_stubs(options: list[str]) -> dict[str, Any]:
    if any("=" not in option for option in options):
        raise UsageError("--stub takes TOOL=RESULT, such as 'lookup_order={total: 40}'.")
    pairs = (option.split("=", 1) for option in options)
    return {tool.strip(): _value("--stub", text) for tool, text in pairs}


def _value(option: str, text: str) -> Any:
    try:
        return parse(text).value
    except YamlError as error:
        raise UsageError(f"{option} {text}: {error}") from None
