"""Small files that would grow without end. `bench/imports.py` shows how soon they are refused."""

import pytest

from tests.support.imports import faults, raw_workbook, stored, yaml_aliases

pytestmark = pytest.mark.standalone

DOUBLING = {f"v{n}": f"{{{{v{n + 1}}}}}" * 9 for n in range(12)} | {"v12": "ha"}
REFUSED = {
    "rows.csv": (lambda: "input\n" + "a\n" * 50_001, "at most 50,000 cases"),
    "lines.jsonl": (lambda: "{}\n" * 50_001, "at most 50,000 cases"),
    "items.yaml": (lambda: "tests:\n" + "- a\n" * 50_001, "at most 50,000 cases"),
    "columns.csv": (lambda: "input" + ",a" * 1_000 + "\nb\n", "1,000 columns"),
    "deep.json": (lambda: "[" * 100 + "]" * 100, "Nested more than 64"),
    "deep.yaml": (lambda: "a: " + "[" * 100 + "]" * 100, "Nested more than 64"),
    "aliases.yaml": (lambda: yaml_aliases(12), "Aliases repeat more than"),
    "aliases.csv": (
        lambda: "input,replies\n" + f'a,"[&a {"x" * 5_000}{", *a" * 500}]"\n' * 3,
        "Aliases repeat more than 5 MB in all the cells",
    ),
    "defaults.json": (
        lambda: {"defaultTest": {"metadata": dict.fromkeys(range(1_100))}, "tests": [{}] * 1_000},
        "the cases pass 100 MB",
    ),
    "far-cell.xlsx": (
        lambda: raw_workbook('<row><c r="A1"><v>1</v></c><c r="ALL999999"><v>1</v></c></row>'),
        "2,000,000 cells",
    ),
    "shared-text.xlsx": (
        lambda: raw_workbook(
            '<row><c t="s"><v>0</v></c></row>' * 2_000, f"<si><t>{'a' * 100_000}</t></si>"
        ),
        "larger than 100 MB",
    ),
    "lists.json": (
        lambda: {
            "prompts": ["a"],
            "tests": [{"vars": {name: list("0123456789") for name in "abcdef"}}],
        },
        "at most 50,000 cases",
    ),
    "variables.json": (
        lambda: {"prompts": ["{{v0}}"], "tests": [{"vars": DOUBLING}]},
        "the cases pass 100 MB",
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_input_past_a_limit_is_refused_with_that_limit(team, name):
    content, limit = REFUSED[name]
    [fault] = faults(team, name, content())
    assert limit in fault
    assert stored(team) == {}
