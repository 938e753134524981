"""Measures how long imports take, and how soon input past a limit is refused.

python -m bench.imports [--hosted] [--only NAME ...]

Each figure is one request to a real server, from its first byte to the whole answer. It exits with
1 if a target is missed.
"""

import argparse
import itertools
import json
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from bench.speed.rig import Cost, Rig, rig
from engine import limits
from engine.formats.csv_text import write_csv
from engine.formats.yaml_text import write_yaml
from tests.support.imports import raw_workbook, send, workbook, yaml_aliases

SMALL, LARGE = 10_000, 50_000
SMALL_SECONDS, MOST_GROWTH, REFUSAL_SECONDS = 5, 6, 1

Content = str | bytes
# A case that the workspace has seen is quicker to store, so none is sent twice.
_UNUSED_NUMBERS = itertools.count(0, LARGE)


def _question(number: int) -> str:
    return f"Order {number} came a week late, and the box was open. Can I have my money back?"


def _rows(numbers: range) -> list[list[str]]:
    rows = [[f"case {n}", _question(n), f"Yes, for order {n}.", "a, b", "Acme"] for n in numbers]
    return [["name", "question", "expected", "tags", "variables.SHOP"], *rows]


def _cases(numbers: range) -> list[dict[str, Any]]:
    return [
        {
            "name": name,
            "content": question,
            "tags": tags.split(", "),
            "variables": {"SHOP": shop},
            "evaluations": [{"type": "judge", "reference": expected}],
        }
        for name, question, expected, tags, shop in _rows(numbers)[1:]
    ]


def _chats(numbers: range) -> str:
    reply = {"role": "assistant", "content": "Yes."}
    chats = ({"messages": [{"role": "user", "content": _question(n)}, reply]} for n in numbers)
    return "\n".join(map(json.dumps, chats))


def _promptfoo(numbers: range) -> str:
    tests = [
        {"vars": {"q": _question(n)}, "assert": [{"type": "icontains", "value": f"order {n}"}]}
        for n in numbers
    ]
    return write_yaml({"prompts": ["Answer: {{q}}"], "tests": tests})


FILES: dict[str, Callable[[range], Content]] = {
    "cases.csv": lambda numbers: write_csv(_rows(numbers)),
    "cases.xlsx": lambda numbers: workbook(Cases=_rows(numbers)),
    "cases.yaml": lambda numbers: write_yaml({"tests": _cases(numbers)}),
    "cases.json": lambda numbers: json.dumps({"tests": _cases(numbers)}),
    "chats.jsonl": _chats,
    "promptfoo.yaml": _promptfoo,
}
_TEXT_CELL = '<row><c t="s"><v>0</v></c></row>'
PAST_A_LIMIT: dict[str, Callable[[], Content]] = {
    **{f"too-many-{name}": partial(make, range(LARGE + 1)) for name, make in FILES.items()},
    "too-large.csv": lambda: b"a" * (limits.IMPORT_BYTES + 1),
    "tiny-rows.csv": lambda: "input\n" + "a\n" * 20_000_000,
    "one-wide-row.csv": lambda: "input" + ",a" * 20_000_000,
    "tiny-items.json": lambda: "[" + "{}," * 10_000_000 + "{}]",
    "tiny-items.yaml": lambda: "tests: [" + "a, " * 10_000_000 + "]",
    "deep.json": lambda: "[" * 1_000_000,
    "deep.yaml": lambda: "a: " + "[" * 1_000_000,
    "aliases.yaml": lambda: yaml_aliases(30),
    "zip-bomb.xlsx": lambda: raw_workbook(" " * 200 * limits.MB),
    "empty-cells.xlsx": lambda: raw_workbook("<row>" + "<c/>" * 20_000_000 + "</row>"),
    "far-cell.xlsx": lambda: raw_workbook(
        '<row><c r="A1"><v>1</v></c><c r="ALL999999"><v>1</v></c></row>'
    ),
    "shared-text.xlsx": lambda: raw_workbook(
        _TEXT_CELL * 10_000, f"<si><t>{'a' * limits.MB}</t></si>"
    ),
    "multiplied-promptfoo.json": lambda: json.dumps(
        {"prompts": ["a"], "tests": [{"vars": {name: list("0123456789") for name in "abcdefghi"}}]}
    ),
}


def _timed(bench: Rig, team: Any, name: str, content: Content) -> tuple[Cost, Any]:
    """Time the import of one file into a new assistant."""
    team.assistant(slug := f"a{len(team.all('assistants'))}")
    data, answers = content.encode() if isinstance(content, str) else content, []
    cost = bench.measure(lambda: answers.append(send(team, name, data, slug)))
    return cost, answers[0]


def _imports(bench: Rig, team: Any, name: str) -> bool:
    costs = []
    for count in (SMALL, LARGE):
        first = next(_UNUSED_NUMBERS)
        cost, answer = _timed(bench, team, name, FILES[name](range(first, first + count)))
        if answer.json().get("created") != count:
            sys.exit(f"{name} did not import: {answer.text[:500]}")
        costs.append(cost)
    small, large = costs
    growth = f"{large.wall / small.wall:.1f} times ({large.cpu / small.cpu:.1f} in CPU)"
    print(f"{name:<16}{SMALL:,}: {small}; {LARGE:,}: {large}; {growth}", flush=True)
    return small.wall < SMALL_SECONDS and large.wall <= MOST_GROWTH * small.wall


def _refuses(bench: Rig, team: Any, name: str) -> bool:
    cost, answer = _timed(bench, team, name, PAST_A_LIMIT[name]())
    if answer.status_code not in (400, 413):
        sys.exit(f"{name} was not refused: {answer.text[:500]}")
    print(f"{name:<28}{cost}  {answer.json()['errors'][0]['detail'][:60]}", flush=True)
    return cost.wall < REFUSAL_SECONDS


def main() -> None:
    parser = argparse.ArgumentParser(description="Time imports, and refusals past the limits.")
    parser.add_argument("--hosted", action="store_true", help="use PostgreSQL and Redis")
    parser.add_argument("--only", nargs="+", choices=[*FILES, *PAST_A_LIMIT], metavar="NAME")
    options = parser.parse_args()
    with rig(hosted=options.hosted) as bench:
        team = bench.team()
        team.timeout = None
        missed = [
            name
            for name in options.only or [*FILES, *PAST_A_LIMIT]
            if not (_imports(bench, team, name) if name in FILES else _refuses(bench, team, name))
        ]
    sys.exit(f"Missed the target: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
