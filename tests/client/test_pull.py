"""Pulling the server's edits into a suite's files."""

import json

import pytest

from engine.formats.yaml_text import read_yaml
from greenroom import ApiError
from tests.support.processes import ROOT

CASES = "assistants/bot/test-cases"
SUITE = """\
# Our assistant.
assistant: bot
spec:
  provider: main
  model: mock   # The cheap one.
  prompt: {file: prompts/main.md}
  parameters: {temperature: 0.20}

tests:
  # Greetings
  - name: hello
    content: 'Hello'
    repeats: 1
    variables: {VERSION: 1.10}
    evaluations:
      - {type: contains, value: Hi}  # Never "Yo".

  - name: leaves
    content: Bye
  - file: cases/more.json
"""


@pytest.fixture
def ids(cli, client, team):
    cli.write("prompts/main.md", "Be kind.\r\n")
    cli.write("cases/more.json", '[{"name": "more", "content": 1.50, "tags": ["a"]}]')
    client.push(cli.write("greenroom.yaml", SUITE))
    return {case["name"]: f"test-cases/{case['id']}" for case in team.all(CASES)}


def to_push(cli):
    return cli("push", "--dry-run", "--json").json["changes"]


def test_a_pull_changes_only_what_was_edited_in_the_file_that_holds_it(cli, team, ids):
    draft = team.read("assistants/bot/draft")
    team.ok("PUT", "assistants/bot/draft", draft | {"model": "big", "prompt": "Be brief.\nVery.\n"})
    team.ok("PATCH", ids["hello"], {"evaluations": [{"type": "contains", "value": "no"}]})
    team.ok("PATCH", ids["more"], {"tags": ["b"]})
    team.ok("POST", f"{ids['leaves']}/archive")
    team.case(name="new", content="Two\nlines", stubs={"rate": 1e-7})
    cli("pull")
    assert cli.read("greenroom.yaml") == (
        SUITE.replace("mock ", "big ")
        .replace("value: Hi", 'value: "no"')
        .replace("  - name: leaves\n    content: Bye\n", "")
        + "  - name: new\n    content: |-\n      Two\n      lines\n"
        + "    stubs:\n      rate: 1.0e-07\n"
    )
    assert cli.read("prompts/main.md") == "Be brief.\r\nVery.\r\n"
    assert json.loads(cli.read("cases/more.json"))[0]["tags"] == ["b"]
    assert to_push(cli) == []


def test_edits_that_were_never_pushed_are_kept(cli, team, ids):
    ours = SUITE.replace("Bye", "Farewell") + "  - {name: local, content: Hi}\n"
    cli.write("greenroom.yaml", ours)
    team.ok("PATCH", ids["hello"], {"content": "Good day"})
    assert 'kept     "leaves"' in cli("pull").out
    assert cli.read("greenroom.yaml") == ours.replace("'Hello'", "Good day")


def test_edits_on_both_sides_stop_the_pull_until_it_is_forced(cli, team, ids):
    cli.write("greenroom.yaml", SUITE.replace("Bye", "Ours"))
    team.ok("PATCH", ids["leaves"], {"content": "Theirs"})
    assert '"leaves"' in cli("pull", code=2).err
    assert cli.read("greenroom.yaml") == SUITE.replace("Bye", "Ours")
    cli("pull", "--force")
    assert cli.read("greenroom.yaml") == SUITE.replace("Bye", "Theirs")


def test_one_persons_pull_does_not_let_an_old_checkout_undo_the_edit(cli, client, team, ids):
    team.ok("PATCH", ids["leaves"], {"content": "Theirs"})
    cli("pull")
    with pytest.raises(ApiError, match="newer edits"):
        client.push(cli.write("old.yaml", SUITE))
    client.push(cli.write("greenroom.yaml", cli.read("greenroom.yaml").replace("Theirs", "Next")))
    assert team.read(ids["leaves"])["content"] == "Next"


def test_a_default_that_is_spelled_out_does_not_outlive_its_meaning(cli, client, team):
    check = {"type": "contains", "value": "Hi", "ignore_case": False}
    client.push(cli.suite({"evaluations": [check]}))
    [case] = team.all(CASES)
    team.ok("PATCH", f"test-cases/{case['id']}", {"evaluations": [{"type": "tokens", "max": 9}]})
    cli("pull")
    assert to_push(cli) == []


def test_the_demo_comes_back_whole_in_a_new_file_that_a_second_pull_leaves_alone(cli, team):
    example = read_yaml((ROOT / "assistants/demo/greenroom.yaml").read_text())
    team.assistant(**example["spec"])
    team.cases(*example["tests"])
    cli("pull", "--assistant", "bot")
    text = cli.read("greenroom.yaml")
    assert text.startswith("# yaml-language-server: $schema=")
    assert len(read_yaml(text)["tests"]) == len(example["tests"])
    assert to_push(cli) == []
    assert "Nothing to pull" in cli("pull").out
    assert cli.read("greenroom.yaml") == text
