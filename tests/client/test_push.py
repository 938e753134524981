"""Pushing a suite file, and publishing it."""

import threading

import pytest

from greenroom import ApiError, NotPublished, NoVerdict, UsageError
from tests.support.mock import Raw
from tests.support.processes import eventually

CASES = "assistants/bot/test-cases"
SAYS_OK = {"evaluations": [{"type": "contains", "value": "OK"}]}


def stored(team, **query):
    return {case["name"]: case for case in team.all(CASES, **query)}


def test_a_dry_run_shows_what_will_change_and_changes_nothing(cli, client, team):
    client.push(cli.suite({"name": "edited"}, {"name": "gone"}))
    before = stored(team)
    cli.suite({"name": "edited", "content": "Bye"}, {"name": "new"}, prompt="Be brief.")
    lines = cli("push", "--dry-run").out.splitlines()
    assert {"+prompt: Be brief.", 'updated  "edited" (content)'} <= set(lines)
    assert {'created  "new"', 'archived "gone"'} <= set(lines)
    assert stored(team) == before
    assert team.read("assistants/bot/draft")["prompt"] == "You are helpful."


def test_a_push_warns_of_a_document_read_as_windows_1252(cli, team):
    upload = team.post("uploads", files={"file": ("a.txt", "Costs £5".encode("cp1252"))}).json()
    cli.suite({"name": "a"}, knowledge=[{"title": "a", "file_uri": upload["file_uri"]}])
    assert "spec.knowledge.0.file_uri: The file is not UTF-8" in cli("push").err


def test_only_cases_that_came_from_the_file_are_archived_when_it_lacks_them(cli, client, team):
    client.push(cli.suite({"name": "stays"}, {"name": "leaves"}))
    team.case(name="from the dashboard")
    first = stored(team)
    client.push(cli.suite({"name": "stays"}))
    managers = {name: case["managed_by"] for name, case in stored(team).items()}
    assert managers == {"stays": "file", "from the dashboard": "service"}
    client.push(cli.suite({"name": "renamed", "previous_names": ["stays"]}, {"name": "leaves"}))
    assert stored(team)["leaves"]["id"] == first["leaves"]["id"]
    assert stored(team)["renamed"]["id"] == first["stays"]["id"]


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("PATCH", "test-cases/{id}", {"content": "Edited"}),
        ("PATCH", "test-cases/{id}", {"name": "renamed"}),
        ("POST", "test-cases/{id}/archive", None),
        ("DELETE", "test-cases/{id}", None),
        ("POST", CASES, {"name": "new", "content": "A namesake"}),
        ("PUT", "assistants/bot/draft", {"provider": "main", "model": "other", "prompt": "Edited"}),
    ],
)
def test_a_newer_edit_is_overwritten_only_by_force(cli, client, team, method, path, body):
    client.push(cli.suite({"name": "old"}))
    team.ok(method, path.format(id=stored(team)["old"]["id"]), body)
    edited = stored(team), team.read("assistants/bot/draft")
    file = cli.suite({"name": "old"}, {"name": "new"})
    with pytest.raises(ApiError, match="greenroom pull") as refusal:
        client.push(file)
    assert refusal.value.exit_code == 2
    assert (stored(team), team.read("assistants/bot/draft")) == edited
    client.push(file, force=True)
    assert {n: c["content"] for n, c in stored(team).items()} == {"old": "Hello", "new": "Hello"}
    assert team.read("assistants/bot/draft")["model"] == "mock"


def test_one_faulty_case_stops_the_whole_push(cli, client, team):
    with pytest.raises(UsageError, match="given twice"):
        client.push(cli.suite({"name": "twin"}, {"name": "twin"}))
    assert team.all("assistants") == []


def test_results_of_a_files_test_count_at_the_gate_once_it_is_pushed(cli, client, team, mock):
    team.assistant(prompt="Earlier")
    assert client.wait(client.start_file(cli.suite(SAYS_OK))).status == "passed"
    version = cli("publish", "--note", "First", "--json").json
    assert (version["number"], version["note"], len(mock.requests)) == (1, "First", 1)


def test_publish_runs_what_is_missing_and_a_failure_keeps_the_gate_shut(cli, team):
    cli.suite(SAYS_OK, {"name": "wrong", "evaluations": [{"type": "equals", "value": "No"}]})
    ran = cli("publish", code=1)
    assert "FAILED wrong" in ran.out and "Not published" in ran.err
    assert team.all("assistants/bot/versions") == []


def test_an_outage_is_no_verdict_and_the_next_publish_tries_again(cli, client, mock):
    mock.answer(Raw(500), "OK")
    pushed = client.push(cli.suite(SAYS_OK))
    with pytest.raises(NoVerdict):
        client.publish("bot", hash=pushed)
    assert client.publish("bot", hash=pushed).hash == pushed


def test_a_merge_does_not_publish_the_text_of_one_that_overtook_it(cli, client, team, mock):
    overtaken = threading.Event()
    mock.answer(lambda request: overtaken.wait(60) and "OK")
    cli.suite(SAYS_OK, prompt="First")
    first = cli.start("publish")
    eventually(lambda: mock.requests)
    second = client.push(cli.suite(SAYS_OK, file="second.yaml", prompt="Second"))
    overtaken.set()
    assert "draft was changed" in cli.finish(first, code=1).err
    assert team.all("assistants/bot/versions") == []
    with pytest.raises(NotPublished):
        client.publish("bot", hash="another")
    assert client.publish("bot", hash=second).hash == second
