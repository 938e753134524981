"""A chat that went wrong becomes a case that fails on the bug, and passes once it is fixed."""

import json

import pytest

from tests.support.dashboard import parsed, words_of
from tests.support.imports import faults, imported, previewed, send, stored
from tests.support.mock import Say

pytestmark = pytest.mark.standalone

TOOLS = [
    {"type": "function", "function": {"name": name, "parameters": {"type": "object"}}}
    for name in ("lookup_order", "refund")
]
LOOKUP = ("lookup_order", {"order_id": "17"})
WRONG = ("refund", {"order_id": "17", "amount": "400.00", "note": "Sorry for the trouble"})
REWORDED = ("refund", WRONG[1] | {"note": "With our apologies"})
RIGHT = ("refund", WRONG[1] | {"amount": "40.00"})
ANOTHER_SUM = ("refund", WRONG[1] | {"amount": "399.00"})
CARD = "4242424242424242"


def chat(*calls, thanks=False, **fields):
    messages = [
        {"role": "system", "content": "You work for {{shop}}."},
        {"role": "user", "content": "Refund order 17."},
    ]
    for name, arguments in calls:
        function = {"name": name, "arguments": json.dumps(arguments)}
        messages += [
            {"role": "assistant", "tool_calls": [{"id": name, "function": function}]},
            {"role": "tool", "tool_call_id": name, "content": '{"total": 40}'},
        ]
    messages.append({"role": "assistant", "content": "That is done."})
    if thanks:
        messages += [{"role": "user", "content": "Thanks"}, {"role": "assistant", "content": "Bye"}]
    return json.dumps({"messages": messages, **fields}) + "\n"


@pytest.fixture
def status(team, mock):
    """The suite's status when the model makes these calls."""
    team.assistant(tools=TOOLS)

    def play(*calls, reply="That is done.", slug="bot"):
        mock.answer(*(Say(tool_calls=[call]) for call in calls), reply)
        return team.suite(slug)["status"]

    return play


def test_by_default_the_calls_with_effects_are_forbidden(team, mock, status):
    file = chat(LOOKUP, WRONG, thanks=True)
    imported(team, "a.jsonl", file)
    assert status(LOOKUP, WRONG) == "passed"

    report = imported(team, "a.jsonl", file, went_wrong=True)

    assert report["updated"] == 1 and "calls refund at all" in report["warnings"][0]
    assert [status(LOOKUP, WRONG), status(REWORDED)] == ["failed", "failed"]
    assert [status(LOOKUP, ANOTHER_SUM), status(LOOKUP)] == ["failed", "passed"]
    assert stored(team)["Refund order 17."]["stubs"]["lookup_order"] == {"total": 40}
    imported(team, "a.jsonl", file)
    assert status(LOOKUP, WRONG) == "passed"


def test_a_missing_call_must_be_stated(team, status, cli):
    cli.write("a.jsonl", chat(LOOKUP))
    command = ("import", "a.jsonl", "--assistant", "bot", "--went-wrong")

    assert "no call to forbid. State what should have happened" in cli(*command, code=2).err
    assert "pass on the bug" in cli(*command, "--expect", "tool:refund=not_called", code=2).err
    assert "needs went_wrong" in cli(*command[:-1], "--expect", "tool:refund=called", code=2).err
    assert stored(team) == {}
    cli(*command, "--expect", 'tool:refund={amount: "40.00"}')
    assert [status(LOOKUP), status(LOOKUP, WRONG), status(LOOKUP, RIGHT)] == [
        *("failed", "failed", "passed")
    ]


def test_a_wrong_reply_is_forbidden_or_the_line_says_what_is_right(team, status):
    imported(team, "a.jsonl", chat(), went_wrong=True, expected_as="equals")
    assert [status(), status(reply="It cannot be refunded.")] == ["failed", "passed"]

    own = {"expect": {"tool:refund": "not_called"}}
    [case] = previewed(team, "a.jsonl", chat(WRONG, name="own", **own), went_wrong=True)
    assert case["expect"] == own["expect"] and "evaluations" not in case


def test_a_call_with_no_result_is_forbidden_too(team, status):
    record = json.loads(chat(WRONG))
    imported(team, "a.json", {"messages": record["messages"][:3]}, went_wrong=True)

    assert [status(WRONG), status()] == ["failed", "passed"]


def test_each_tool_with_an_effect_is_forbidden_by_itself(team, status):
    team.assistant(tools=[*TOOLS, {"id": "send_mail"}])
    mail = ("send_mail", {"to": "ann"})
    imported(team, "a.jsonl", chat(WRONG, mail), went_wrong=True)

    assert [status(WRONG), status(mail, WRONG), status(LOOKUP)] == ["failed", "failed", "passed"]


@pytest.mark.parametrize(
    "check",
    [
        {"type": "contains", "value": "done"},
        {"type": "tool_sequence", "value": ["refund"]},
        {"type": "regex", "value": "sorry", "negate": True},
    ],
)
def test_an_evaluation_that_the_bad_chat_meets_is_refused(team, status, check):
    [fault] = faults(team, "a.jsonl", chat(WRONG, evaluations=[check]), went_wrong=True)
    assert "would pass on the bug" in fault

    opposite = check | {"negate": not check.get("negate")}
    imported(team, "a.jsonl", chat(WRONG, evaluations=[opposite]), went_wrong=True)
    assert status(WRONG) == "failed"


@pytest.mark.parametrize("went_wrong", [False, True])
def test_a_chat_loses_its_secrets_and_if_it_went_wrong_what_guards_match(team, mock, went_wrong):
    team.ok("POST", "secrets", {"name": "S", "origin": mock.origin, "value": "sk-top-secret"})
    cards = {"name": "cards", "action": "redact", "when": {"type": "regex", "value": r"\d{16}"}}
    team.assistant(tools=TOOLS, guards={"input": [cards]})
    file = chat(WRONG).replace("order 17.", f"{CARD} with sk-top-secret.")

    imported(team, "a.jsonl", file.replace("total", "sk-top-secret"), went_wrong=went_wrong)

    kept = json.dumps(stored(team))
    assert "with [secret]." in kept and "top-secret" not in kept
    assert (CARD in kept) != went_wrong


def test_a_chat_whose_messages_are_all_withheld_cannot_show_its_bug(team):
    private = {"name": "private", "action": "redact", "when": {"type": "judge", "rubric": "Is."}}
    team.assistant(tools=TOOLS, guards={"input": [private]})

    [fault] = faults(team, "a.jsonl", chat(WRONG), went_wrong=True)

    assert "withheld all that the user said" in fault


def test_the_command_says_that_the_suite_file_lacks_the_new_case(team, status, cli):
    cli.write("a.jsonl", chat(WRONG))
    cli.write("greenroom.yaml", "assistant: bot\ntests: []\n")

    assert "--include-stored" in cli("import", "a.jsonl", "--went-wrong").err


def test_a_wrong_call_to_a_tool_that_the_draft_lacks_says_to_add_it(team):
    [fault] = faults(team, "a.jsonl", chat(WRONG), went_wrong=True)

    assert fault.startswith("Line 1, expect: The draft has no tool refund, so add that")


@pytest.mark.parametrize(("went_wrong", "outcome"), [(False, "passed"), (True, "failed")])
def test_a_chat_creates_its_assistant(team, mock, status, went_wrong, outcome):
    tools = [TOOLS[0], TOOLS[1] | {"url": "https://shop.example"}, {"type": "web_search"}]
    file = chat(LOOKUP, WRONG, tools=tools, model="mock")
    assert send(team, "a.jsonl", file, "new").status_code == 404

    report = imported(team, "a.jsonl", file, "new", create=True, went_wrong=went_wrong)

    assert report["assistant_created"] and report["next_steps"] == []
    assert any('"web_search" is not carried over' in each for each in report["warnings"])
    assert "shop.example" not in team.get("assistants/new").text
    assert status(LOOKUP, WRONG, slug="new") == outcome
    assert mock.requests[-1].body["messages"][0]["content"] == "You work for {{shop}}."


def test_the_page_imports_a_chat_that_went_wrong(team, status, visit):
    user, file = visit(team), {"file": ("a.jsonl", chat(LOOKUP).encode())}

    def post(**fields):
        return user.post("/assistants/bot/tests/import", files=file, data=fields)

    page = parsed(post())
    chosen = {"previewed": page.xpath("//*[@name='previewed']/@value")[0], "went_wrong": "true"}
    assert page.xpath("//select[@name='went_wrong']")
    refused = parsed(post(**chosen, confirm="yes"))
    assert "no call to forbid" in words_of(refused) and refused.xpath("//*[@name='expect']")
    post(**chosen, expect="tool:refund: called", confirm="yes")
    assert [status(LOOKUP), status(LOOKUP, RIGHT)] == ["failed", "passed"]


def test_the_page_creates_the_assistant_of_a_chat_and_touches_no_other(team, status, visit):
    user, path = visit(team), "/assistants/new/from-file"
    file = {"file": ("bot.jsonl", chat(LOOKUP, WRONG, tools=TOOLS, model="mock").encode())}
    assert user.html("/assistants/new").xpath(f"//a[contains(@href, '{path}')]")
    table = user.post(path, files={"file": ("a.csv", b"question\nHello\n")})
    assert "describes no assistant" in table.text

    page = parsed(user.post(path, files=file))
    assert "Create bot-2 with 1 case" in words_of(page)
    assert team.get("assistants/bot-2").status_code == 404
    chosen = {"previewed": page.xpath("//*[@name='previewed']/@value")[0], "went_wrong": "true"}
    user.post(path, files=file, data=chosen | {"name": "My shop", "confirm": "yes"})

    assert stored(team) == {}
    assert [status(WRONG, slug="my-shop"), status(LOOKUP, slug="my-shop")] == ["failed", "passed"]


def without_result(file, tool):
    record = json.loads(file)
    kept = [each for each in record["messages"] if each.get("tool_call_id") != tool]
    return record | {"messages": kept}


def test_a_result_that_the_bug_came_after_must_be_recorded_or_given(team, status):
    record = without_result(chat(LOOKUP, WRONG), "lookup_order")
    [fault] = faults(team, "a.json", record, went_wrong=True)
    assert "no result of lookup_order" in fault

    imported(team, "a.json", record | {"stubs": {"lookup_order": 1}}, went_wrong=True)
    imported(team, "a.json", without_result(chat(WRONG, LOOKUP), "lookup_order"), went_wrong=True)
    team.assistant(tools=TOOLS, stub_rules={"lookup_order": [{"result": {"total": 40}}]})
    imported(team, "a.json", record, went_wrong=True)
    assert status(LOOKUP, WRONG) == "failed"
