"""`greenroom import` and `greenroom export`."""

import json

import pytest

from tests.support.imports import exported, stored, workbook
from tests.support.mock import Raw

pytestmark = pytest.mark.standalone

BOT = ("--assistant", "bot")


def test_import_says_how_it_read_each_column(team, cli):
    cli.suite()
    cli.write("a.csv", "Frage;Antwort\nWann?;Um neun\n")
    options = ("--map", "Frage=content", "--map", "Antwort=expected", "--expected-as", "contains")
    ran = cli("import", "a.csv", *options, "--dry-run")
    assert "Antwort  the expected answer, checked by contains" in ran.out
    assert "Line 2  created   Wann?" in ran.out
    assert stored(team) == {}
    assert "Imported to bot: 1 case created" in cli("import", "a.csv", *options).out
    assert stored(team)["Wann?"]["evaluations"][0]["type"] == "contains"


def test_an_invalid_file_exits_with_2_and_names_each_line(team, cli):
    cli.write("a.csv", "input,repeats\na,x\nb,1\nc,\x1b[2J\n")
    refusal, first, second = cli("import", "a.csv", *BOT, code=2).err.splitlines()
    assert refusal == "Error: Nothing was imported."
    assert first.startswith('a.csv: Line 2, repeats: "x"')
    assert second.startswith('a.csv: Line 4, repeats: "\\x1b[2J"')
    assert "There is no file b.csv" in cli("import", "b.csv", *BOT, code=2).err


def test_a_configs_files_are_sent_along_however_deep(team, cli):
    cli.write("evals/a.yaml", "prompts: [p.txt]\ntests: [file://t/*.yaml, file://t.xlsx#More]\n")
    cli.write("evals/p.txt", "Sum up: {{text}}")
    cli.write("evals/t/one.yaml", "- vars: {text: file://texts/long one.txt}\n")
    cli.write("evals/t/two.yaml", "- vars: {text: Two}\n")
    cli.write("evals/texts/long one.txt", "One\n")
    cli.write("evals/t.xlsx", workbook(Notes=[["text"], ["No"]], More=[["text"], ["Three"]]))
    cli("import", "evals/a.yaml", *BOT)
    contents = [case["content"] for case in stored(team).values()]
    assert contents == ["Sum up: One", "Sum up: Two", "Sum up: Three"]


def test_a_config_reaches_nothing_outside_its_folder(team, cli):
    outside = cli.write("private.txt", "Private")
    paths = ["../private.txt", outside, "../*.txt", "link.txt", "l*.txt"]
    tests = [{"vars": {"q": f"file://{path}"}} for path in paths]
    config = cli.write("evals/a.json", json.dumps({"prompts": ["{{q}}"], "tests": tests}))
    config.with_name("link.txt").symlink_to(outside)
    ran = cli("import", config, *BOT, code=2)
    assert ran.err.count("is outside the config's folder") == len(paths)
    assert stored(team) == {}


def test_a_server_gets_no_file_that_the_config_does_not_name(cli, mock):
    cli.write(".env", "KEY=private")
    cli.write("a.yaml", "prompts: [Explain process.env and .env.example]\n")
    asks = {"errors": [{"code": "missing_file", "detail": "", "attr": "attachments..env"}]}
    mock.answer(Raw(400, asks))
    ran = cli("import", "a.yaml", *BOT, code=2, GREENROOM_URL=mock.origin)
    assert ".env is not written out in the config" in ran.err
    assert len(mock.requests) == 1


def test_export_writes_cases_or_results_and_spares_the_suite_file(team, cli):
    team.case(name="café")
    suite_file = cli.suite().read_text()
    assert cli("export").out == exported(team, "yaml").decode()
    cli("export", "out/cases.csv")
    assert cli.read("out/cases.csv") == exported(team, "csv").decode()
    assert "\ncafé,passed," in cli("export", "--results", team.suite()["id"]).out
    cli("export", "greenroom.yaml", code=2)
    assert cli.read("greenroom.yaml") == suite_file
