"""`greenroom import` imports cases from a file."""

from enum import Enum
from pathlib import Path
from typing import Annotated, Any

import typer

from greenroom.cli.common import (
    SUITE_FILE,
    AssistantOption,
    JsonOption,
    assistant_slug,
    connect,
    warn_if_a_file_comes_first,
)
from greenroom.cli.stated_checks import (
    EvaluationOption,
    ExpectOption,
    WentWrongOption,
    stated_checks,
)
from greenroom.cli.terminal import say, say_json, say_table, warn
from greenroom.importing import import_file
from greenroom.text import count
from greenroom.yaml_text.writing import dump_quickly

_PREVIEWED = 20


class ExpectedAs(str, Enum):
    judge = "judge"
    equals = "equals"
    contains = "contains"
    similar = "similar"


def command(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The file of cases.")],
    assistant: AssistantOption = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would change, and change nothing.")
    ] = False,
    columns: Annotated[
        list[str] | None,
        typer.Option(
            "--map",
            metavar="COLUMN=FIELD",
            help="What a column holds, such as Frage=content, Shop=variables.SHOP or Notes=ignore.",
        ),
    ] = None,
    expected_as: Annotated[
        ExpectedAs | None,
        typer.Option("--expected-as", help="The check that an expected answer becomes."),
    ] = None,
    sheet: Annotated[
        str | None, typer.Option("--sheet", metavar="NAME", help="The workbook's sheet.")
    ] = None,
    encoding: Annotated[
        str | None, typer.Option("--encoding", metavar="NAME", help="Such as cp1250 or shift_jis.")
    ] = None,
    went_wrong: WentWrongOption = False,
    expect: ExpectOption = None,
    evaluation: EvaluationOption = None,
    as_json: JsonOption = False,
) -> None:
    """Import cases from a spreadsheet, YAML, JSON, chat JSONL, OTLP traces or a promptfoo config.

    All or nothing. A case that exists is updated by its name.
    """
    slug = assistant_slug(assistant)
    options = {
        "dry_run": dry_run,
        "map": columns,
        "expected_as": expected_as and expected_as.value,
        "sheet": sheet,
        "encoding": encoding,
        "create": True,
        "went_wrong": went_wrong,
    }
    options |= {name: dump_quickly(v) for name, v in stated_checks(expect, evaluation).items()}
    report = import_file(connect(), slug, file, options)
    if as_json:
        say_json(report)
    else:
        _say_report(slug, report)
    if report["created"] and not dry_run and file.resolve() != SUITE_FILE.resolve():
        warn_if_a_file_comes_first(slug)


def _say_report(slug: str, report: Any) -> None:
    if report["columns"]:
        say_table(("Column", "Read as"), [(c["column"], c["meaning"]) for c in report["columns"]])
        say()
    if shown := report["cases"][:_PREVIEWED]:
        rows = [(c["where"], c["action"], c["name"], "; ".join(c["checks"])) for c in shown]
        say_table(("From", "Would be", "Case", "Checks"), rows)
        say()
    for warning in report["warnings"]:
        warn(warning)
    counts = (
        f"{count(report['created'], 'case')} created, {report['updated']:,} updated, "
        f"{report['unchanged']:,} unchanged"
    )
    target = f"the new assistant {slug}" if report["assistant_created"] else slug
    if report["dry_run"]:
        say(f"Dry run, so nothing was changed. An import to {target} would leave {counts}.")
    else:
        say(f"Imported to {target}: {counts}.")
    for step in report["next_steps"]:
        say(("Next: ", "bold"), step)
