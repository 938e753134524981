"""What a guard redacts is stored nowhere, and a saved case takes a made-up value for it."""

import json

import pytest

from tests.support.dashboard import words_of
from tests.support.mock import Raw
from tests.support.shop import answer, calls, guard, heard, say, serve, tools, try_to_say
from tests.support.team import errors
from workspaces.db.locks import owned_models

CARD, MADE_UP = "4111111111111111", "4242424242424242"
MESSAGE, KEPT = f"My card is {CARD}", "My card is [redacted]"
IS_CARD = {"type": "regex", "value": r"\d{16}"}
CARDS = {"name": "cards", "when": IS_CARD, "action": "redact"}
RUDE = {"name": "rude", "when": {"type": "judge", "rubric": "Is rude."}}
JUDGE = {"model": "judge"}


def tables_with_the_card(team):
    tables = {model.__name__: model.objects.of(team.workspace).values() for model in owned_models()}
    return [name for name, rows in tables.items() if CARD in repr(list(rows))]


def quoting_judge(score):
    """Plays the assistant, and a judge that quotes the card whenever it is shown one."""

    def play(request):
        if request.body["model"] != "judge":
            return "OK"
        has_card = CARD in json.dumps(request.body)
        return json.dumps({"reason": CARD if has_card else "Fine.", "score": score * has_card})

    return play


def save(team, run, query="", **body):
    return team.ok("POST", f"runs/{run}/save-as-test{query}", body)


def test_a_card_is_in_no_table_during_a_turn_a_pause_or_a_failure(team, mock, shop):
    serve(team, guards={"input": [CARDS]}, tools=tools(shop), approvals={"refund": "user"})
    meanwhile = []
    mock.answer(lambda _: meanwhile.append(tables_with_the_card(team)) or calls("refund"), "Done")
    paused = say(team, MESSAGE)
    assert (meanwhile, tables_with_the_card(team)) == ([[]], [])
    answer(team, paused, approve=True)
    mock.answer(Raw(500))
    assert try_to_say(team, MESSAGE, after=paused).status_code == 502

    assert tables_with_the_card(team) == []
    turns = team.read(f"conversations/{paused['conversation_id']}")["turns"]
    assert [turn["content"][0]["text"] for turn in turns] == [KEPT, KEPT]
    assert team.read(f"runs/{paused['run']}")["turns"][0]["content"][0]["text"] == KEPT


@pytest.mark.parametrize(
    "guards",
    [
        {"input": [guard("card", "block"), CARDS]},
        {"input": [CARDS], "max_message_length": 5},
        {"input": [RUDE, CARDS]},
        {"input": [RUDE | {"action": "redact"}]},
        {"input": [guard("card", "block"), RUDE | {"action": "redact"}]},
    ],
    ids=["blocked first", "too long", "judged first", "a judge redacts", "the judge is not asked"],
)
def test_a_card_is_in_no_table_whichever_guard_meets_it_first(team, mock, guards):
    serve(team, guards=guards, judge=JUDGE)
    mock.answer(quoting_judge(score=CARDS not in guards["input"]))
    say(team, MESSAGE)
    history = [("system", MESSAGE), ("user", MESSAGE), ("assistant", "Noted"), ("user", MESSAGE)]
    messages = [{"role": role, "content": content} for role, content in history]
    team.ok("POST", "chat/completions", {"model": "bot", "messages": messages})
    assert tables_with_the_card(team) == []


def test_a_guards_error_does_not_keep_the_card_that_it_quotes(team, mock):
    serve(team, guards={"input": [RUDE, CARDS]}, judge=JUDGE)
    mock.answer(Raw(400, {"error": {"message": f"Cannot read {MESSAGE}"}}))
    assert f"Cannot read {KEPT}" in try_to_say(team, MESSAGE).text
    assert tables_with_the_card(team) == []


def test_a_message_that_a_judge_lets_through_is_kept(team, mock):
    serve(team, guards={"input": [RUDE | {"action": "redact"}]}, judge=JUDGE)
    mock.answer(quoting_judge(score=1))
    reply = say(team, "Good day")
    [turn] = team.read(f"conversations/{reply['conversation_id']}")["turns"]
    assert turn["content"][0]["text"] == "Good day"


def test_a_saved_case_tests_the_guard_with_a_made_up_value_or_warns_that_it_does_not(team, mock):
    serve(team, guards={"input": [CARDS]})
    run = say(team, "Thanks", after=say(team, MESSAGE))["run"]

    shown = save(team, run, "?dry_run=true")
    assert shown["made_up_for"] == ["cards"]
    assert "give a made-up value for cards" in shown["warnings"][0]
    without = save(team, run)
    assert without["transcript"][0]["text"] == KEPT
    assert team.run(without)["status"] == "passed"

    for made_up in ({"cards": "42"}, {"card": MADE_UP}):
        refused = team.post(f"runs/{run}/save-as-test", json={"made_up": made_up})
        assert list(errors(refused)) == [f"made_up.{name}" for name in made_up]
    assert save(team, run, "?dry_run=true", made_up={"cards": MADE_UP})["warnings"] == []
    case = save(team, run, made_up={"cards": MADE_UP})
    assert case["transcript"][0]["text"] == f"My card is {MADE_UP}"
    assert (team.run(case)["status"], heard(mock)) == ("passed", [KEPT, "OK", "Thanks"])
    team.assistant(guards={"input": [CARDS | {"when": {"type": "regex", "value": r"\d{20}"}}]})
    assert team.run(case)["status"] == "failed"
    assert tables_with_the_card(team) == []


@pytest.mark.parametrize("stage", ["input", "output"])
def test_a_stop_that_the_card_caused_is_expected_only_with_a_made_up_value(team, mock, stage):
    stops = {"name": "stops", "when": IS_CARD}
    guards = {"input": [stops, CARDS]} if stage == "input" else {"input": [CARDS], stage: [stops]}
    serve(team, guards=guards)
    mock.answer(MESSAGE if stage == "output" else "OK", "OK")
    run = say(team, MESSAGE if stage == "input" else "Which card?")["run"]
    assert tables_with_the_card(team) == []

    assert "set off stops" in save(team, run, "?dry_run=true")["warnings"][0]
    assert team.run(save(team, run))["status"] == "passed"
    case = save(team, run, made_up={"cards": MADE_UP})
    assert [each["name"] for each in case["expect"]["guards"]] == ["stops"]
    assert team.run(case)["status"] == "passed"


def test_the_command_and_the_page_take_a_made_up_value(team, mock, cli, visit):
    serve(team, guards={"input": [CARDS]})
    run = say(team, MESSAGE)["run"]
    assert "give a made-up value" in cli("save-test", run, "--dry-run").err
    cli("save-test", run, "--made-up", f"cards={MADE_UP}", "--path", "test_card.py")
    assert f"My card is {MADE_UP}" in cli.read("test_card.py")

    path, owner = f"/runs/{run}/save-as-test", visit(team)
    assert "Made-up value for cards" in words_of(owner.html(path))
    assert "would not redact this value" in owner.text(f"{path}?made_up.cards=42")
    owner.post(f"{path}?made_up.cards={MADE_UP}", data={"name": "from the page"})
    cases = {case["name"]: case for case in team.all("assistants/bot/test-cases")}
    assert cases["from the page"]["content"] == f"My card is {MADE_UP}"
    assert cases["from the page"]["expect"]["guards"] == [{"name": "cards", "action": "redact"}]
