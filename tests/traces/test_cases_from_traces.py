"""A traced turn becomes a case, whether it is saved from its run or imported from a file."""

import json
import os
import shutil
import subprocess

import pytest

from tests.support.dashboard import words_of
from tests.support.frameworks import EXAMPLES, PYTHON, needs_frameworks, settings
from tests.support.imports import faults, imported, stored
from tests.support.mock import Say
from tests.support.processes import ROOT, eventually
from tests.support.refund_model import refund_model
from tests.support.team import errors
from tests.support.traced import as_json, chat, export, root_span, run_of, said, traced, turn

RECORDINGS = ROOT / "tests/engine/traces/recordings"
TOOLS = [{"id": "lookup_order"}, {"id": "refund"}]
LOOKUP = ("lookup_order", {"order_id": "17"}, {"total": 40})
REFUND = ("refund", {"order_id": "17", "amount": 400}, {"paid": 400})
HELLO = [said("user", "Hello"), said("assistant", "Good day.")]
CARD = "4242424242424242"
GUARDS = {
    "input": [{"name": "cards", "action": "redact", "when": {"type": "regex", "value": r"\d{16}"}}]
}


def loop(*calls, message="Refund order 17.", history=(), session=None, split=False):
    """The spans of a turn with these calls. With `split`, each model call is a trace."""
    root, spans, messages = root_span(session), [], [*history, said("user", message)]
    for place, (name, arguments, result) in enumerate(calls):
        call = {"type": "tool_call", "id": f"call_{place}", "name": name, "arguments": arguments}
        asking = {"role": "assistant", "parts": [call]}
        spans += [chat(root, messages, asking), *([root] if split else [])]
        answer = {"type": "tool_call_response", "id": call["id"], "response": json.dumps(result)}
        messages = [*messages, asking, {"role": "tool", "parts": [answer]}]
        root = root_span(session) if split else root
    return [*spans, chat(root, messages, said("assistant", "That is done.")), root]


def preview(team, run, **body):
    return team.ok("POST", f"runs/{run['id']}/save-as-test", body, params={"dry_run": True})


def lines(*requests):
    return "".join(json.dumps(as_json(spans)) + "\n" for spans in requests)


@pytest.fixture
def status(team, mock):
    """The suite's status when the model makes these calls."""
    team.assistant(tools=TOOLS)

    def play(*calls):
        mock.answer(*(Say(tool_calls=[call[:2]]) for call in calls), "That is done.")
        return team.suite()["status"]

    return play


@needs_frameworks
@pytest.mark.standalone
def test_a_wrong_refund_from_a_real_app_fails_until_the_agent_is_fixed(team, mock, cli):
    mock.answer(refund_model)
    team.assistant(agent={"attached": True})
    shutil.copy(EXAMPLES / "traced/app.py", cli.folder)
    env = settings(mock.url)
    exporting = {
        "OTEL_SDK_DISABLED": "false",
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"{team.server_url}/api/v1/assistants/bot/otlp",
        "OTEL_EXPORTER_OTLP_HEADERS": f"Authorization=Bearer%20{team.with_scopes('trace').key}",
    }
    app = [PYTHON, "app.py", "--instrumentation", "openinference", "Hello", "Refund order 17."]
    subprocess.run(app, cwd=cli.folder, env=os.environ | env | exporting, check=True)
    eventually(lambda: team.all("runs", tool="issue_refund"))

    [run] = cli("runs", "have refunded", "--tool", "issue_refund", "--ids").out.split()
    case = cli("save-test", run, "--went-wrong", "--json").json["case"]

    texts = [message["text"] for message in case["transcript"]]
    assert texts == ["Hello", "What is your order's number?", "Refund order 17."]
    assert case["stubs"]["lookup_order"] == {"order_id": "17", "total": 120, "refundable": False}
    cli.python = PYTHON
    test = ("test", "--assistant", "bot", "--agent", "app:agent")
    assert "issue_refund" in cli(*test, code=1, **env).out
    cli(*test, code=0, SHOP_REFUNDS="fixed", **env)


def test_a_turn_that_went_right_is_expected_again_whatever_the_guards(team, mock, status):
    team.assistant(tools=TOOLS, guards=GUARDS)
    run = traced(team, loop(LOOKUP, REFUND, history=HELLO))

    shown = preview(team, run)
    team.ok("POST", f"runs/{run['id']}/save-as-test", {})

    assert (shown["played_on"], shown["problems"], shown["warnings"]) == ("own_app", [], [])
    origins = {each["field"]: each["origin"] for each in shown["stored_text"]}
    assert origins["transcript.0.text"] == origins["stubs.lookup_order"] == "production"
    assert [status(LOOKUP), status(LOOKUP, REFUND)] == ["failed", "passed"]
    asked = [message["content"] for message in mock.requests[-1].body["messages"][1:]]
    assert asked == [
        "Hello",
        "Good day.",
        "Refund order 17.",
        None,
        '{"total":40}',
        None,
        asked[-1],
    ]


@pytest.mark.parametrize(
    ("bug", "expect", "fix"),
    [
        ([LOOKUP, REFUND], [], [LOOKUP]),
        ([LOOKUP, REFUND], ["tool:refund={amount: 40}"], [("refund", {"amount": 40})]),
        ([LOOKUP], ["tool:refund=called"], [LOOKUP, REFUND]),
    ],
    ids=["a call too many", "a wrong argument", "a missing call"],
)
def test_each_kind_of_fault_fails_and_then_passes(team, cli, status, bug, expect, fix):
    run = traced(team, loop(*bug))

    cli("save-test", run["id"], "--went-wrong", *(f"--expect={each}" for each in expect))

    assert [status(*bug), status(*fix)] == ["failed", "passed"]


@pytest.mark.parametrize("session", [None, "chat-1"])
def test_any_trace_of_a_turn_that_is_spread_over_several_gives_all_of_it(team, status, session):
    spans = loop(LOOKUP, REFUND, session=session, split=True)
    other = loop(("lookup_order", {"order_id": "18"}, {"total": 1}), split=True)
    export(team, [*reversed(spans), *other])

    for first in (0, 2, 4):
        case = preview(team, run_of(team, spans[first:]))["case"]
        assert case["content"] == "Refund order 17."
        assert case["stubs"] == {"lookup_order": {"total": 40}, "refund": {"paid": 400}}
        assert case["expect"]["tool:refund"] == REFUND[1]


def test_a_turn_that_broke_off_at_its_call_can_only_have_gone_wrong(team, status):
    run = traced(team, loop(REFUND, split=True)[:2])

    assert team.post(f"runs/{run['id']}/save-as-test", json={}).status_code == 409
    wrong = {"went_wrong": True, "forbid_calls": True}
    assert "no later trace holds its result" in preview(team, run, **wrong)["warnings"][0]
    team.ok("POST", f"runs/{run['id']}/save-as-test", wrong)
    assert [status(REFUND), status()] == ["failed", "passed"]


def test_history_comes_from_the_session_if_the_prompt_has_none(team, status):
    export(team, loop(LOOKUP, message="Where is order 17?", session="chat-1"))
    run = traced(team, loop(REFUND, message="Refund it.", session="chat-1"))

    case = preview(team, run)["case"]

    texts = [message["text"] for message in case["transcript"]]
    assert texts == ["Where is order 17?", "That is done.", "Refund it."]
    assert case["stubs"]["lookup_order"] == {"total": 40}
    assert preview(team, run, with_history=False)["case"]["content"] == "Refund it."


def test_a_long_history_keeps_its_end(team, status):
    shown = preview(team, traced(team, turn("Last", history=HELLO * 120)))

    assert len(shown["case"]["transcript"]) == 199
    assert shown["warnings"] == ["A case holds 100 turns. Left out: the first 21 turns."]


def test_the_preview_says_what_the_draft_or_the_trace_lacks(team, mock, visit):
    team.assistant(tools=TOOLS[:1], guards=GUARDS)
    paying = ("refund", {"order_id": "17", "card": CARD}, "ok")
    run = traced(team, loop(LOOKUP, paying, message=f"Refund order 17 to {CARD}."))
    path, wrong = f"runs/{run['id']}/save-as-test", {"went_wrong": True, "forbid_calls": True}

    shown = preview(team, run)
    assert shown["problems"] == [] and CARD not in json.dumps(shown)
    assert "has [redacted] in its place" in shown["warnings"][0]
    assert "calls to refund are left out" in shown["warnings"][1]
    assert "has no tool refund, so add that" in errors(team.post(path, json=wrong))["expect"]
    met = preview(team, run, went_wrong=True, expect={"tool:lookup_order": "called"})
    assert "would pass on the bug" in met["warnings"][-1]
    refused = team.post(path, json={"went_wrong": True, "expect": {"tool:lookup_order": "called"}})
    assert "would pass on the bug" in errors(refused)["expect"]

    team.assistant(agent={"url": mock.url})
    shown = preview(team, run, **wrong)
    assert any("tools run for real" in warning for warning in shown["warnings"])
    [ban] = shown["case"]["evaluations"]
    assert ban["value"] == ["refund"]

    root = root_span()
    silent = traced(team, [chat(root), root])
    hint = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
    assert hint in errors(team.post(f"runs/{silent['id']}/save-as-test", json={}), 409)[None]
    assert hint in visit(team).get(f"/runs/{silent['id']}/save-as-test").text


def test_the_pages_lead_from_the_traces_to_a_failing_case(team, status, visit):
    export(team, turn())
    run, user = traced(team, loop(LOOKUP, REFUND)), visit(team)

    [search] = user.html("/assistants/bot/traces").xpath("//*[@id='search-traces']/@href")
    assert user.html(f"{search}&tool=refund").xpath("//@data-run") == [run["id"]]
    [link] = user.html(f"/runs/{run['id']}").xpath("//a[contains(., 'Save as test')]/@href")
    page = user.html(link, went_wrong="calls")
    assert "calls refund at all" in words_of(page)
    assert user.post(f"{link}?went_wrong=calls", data={"name": "bug"}).status_code == 302
    assert [status(LOOKUP, REFUND), status(LOOKUP)] == ["failed", "passed"]


@pytest.mark.parametrize("session", [None, "chat-1"])
def test_a_collectors_file_gives_a_case_for_each_conversation(team, status, session):
    refunded = [*HELLO, said("user", "Refund order 17."), said("assistant", "That is done.")]
    hello = turn("Hello", "Good day.", session=session)
    refund = loop(LOOKUP, REFUND, history=HELLO, session=session, split=True)
    thanks = turn("Thanks", "Bye", history=refunded, session=session)
    file = lines(thanks, refund[3:], hello, refund[:3], hello)

    assert imported(team, "traces.json", file, went_wrong=True)["created"] == 1

    [case] = stored(team).values()
    texts = [message["text"] for message in case["transcript"]]
    assert texts == ["Hello", "Good day.", "Refund order 17.", "Thanks"]
    assert case["stubs"]["lookup_order"] == {"total": 40}
    assert [status(LOOKUP, REFUND), status(LOOKUP)] == ["failed", "passed"]
    report = imported(team, "traces.json", file + lines(turn("Hello", "Hi")))
    assert (report["created"], report["updated"]) == (1, 1)


def test_a_file_is_redacted_by_the_published_guards_too(team):
    team.assistant(guards=GUARDS)
    team.case(replies=["Hi"])
    team.suite()
    team.publish()
    team.assistant(tools=TOOLS)
    spans = loop(("lookup_order", {"card": CARD}, {"card": int(CARD)}), message=f"I am {CARD}.")

    report = imported(team, "a.json", as_json(spans), dry_run=True)

    assert report["cases"][0]["case"]["content"] == "I am [redacted]."
    assert CARD not in json.dumps(report)


def test_a_file_brings_in_no_secret_of_the_workspace(team, mock, status):
    team.ok("POST", "secrets", {"name": "S", "origin": mock.origin, "value": "sk-top-secret"})
    spans = loop(("lookup_order", {}, {"note": "sk-top-secret"}), message="Use sk-top-secret.")

    imported(team, "a.json", as_json(spans))

    [case] = stored(team).values()
    assert case["content"] == "Use [secret]." and "top-secret" not in json.dumps(case)


def test_the_commands_call_no_unchecked_trace_passed_and_say_how_to_run_its_case(team, status, cli):
    unfinished = traced(team, loop(REFUND, split=True)[:2])
    traced(team, turn())
    cli.write("greenroom.yaml", "assistant: bot\ntests: []\n")

    assert [line.split()[5] for line in cli("runs").out.splitlines()[1:]] == ["unchecked"] * 2
    assert "--include-stored" in cli("save-test", unfinished["id"], "--went-wrong").err


def test_a_broken_span_names_its_line(team, status):
    spans = turn()
    [fault] = faults(team, "a.jsonl", lines(spans, [spans[0] | {"traceId": "17"}]))

    assert fault.startswith("Line 2: 1 span cannot be read. A span's traceId must be")


def test_a_trace_that_lacks_the_models_answer_says_so(team, status):
    call, root = turn()
    call["attributes"] = [each for each in call["attributes"] if "output.mess" not in each["key"]]

    [from_a_file] = imported(team, "a.json", as_json([call, root]))["warnings"]
    [from_a_run] = preview(team, traced(team, [call, root]))["warnings"]

    assert "does not hold the model's answer" in from_a_run and from_a_run in from_a_file


def scene(sender, name):
    recorded = map(json.loads, (RECORDINGS / f"{sender}.jsonl").read_text().splitlines())
    return next(each for each in recorded if each["scene"] == name)


@pytest.mark.parametrize(
    ("sender", "switch"),
    [
        ("genai", "CAPTURE_MESSAGE_CONTENT"),
        ("openinference", "OPENINFERENCE_HIDE"),
        ("openllmetry", "TRACELOOP_TRACE_CONTENT"),
    ],
)
def test_real_instrumentations_files_create_their_assistant(team, sender, switch):
    for name in ("loop", "no_parent"):
        report = imported(team, "a.json", scene(sender, name), name, create=True, dry_run=True)
        [case] = (each["case"] for each in report["cases"])
        assert report["assistant_created"] and report["warnings"] == []
        assert case["transcript"][1] == {"role": "assistant", "text": "Good day."}
        results = [rule["result"]["order_id"] for rule in case["stub_rules"]["lookup_order"]]
        assert results == ["17", "18"] and "header-secret" not in json.dumps(report)
    team.assistant()
    assert switch in " ".join(faults(team, "a.json", scene(f"{sender}-off", "loop")))


def test_a_bug_after_a_lookup_whose_result_was_not_traced_needs_a_stub(team, status, cli):
    spans = loop(LOOKUP, REFUND)
    for attribute in (each for span in spans for each in span["attributes"]):
        if attribute["key"] == "gen_ai.input.messages":
            messages = json.loads(attribute["value"]["stringValue"])
            kept = [each for each in messages if each["role"] != "tool"]
            attribute["value"]["stringValue"] = json.dumps(kept)
    command = ("save-test", traced(team, spans)["id"], "--went-wrong")

    assert "no result of lookup_order" in cli(*command, code=2).err
    cli(*command, "--stub", "lookup_order={total: 40}")

    assert stored(team)["Refund order 17."]["stubs"] == {"lookup_order": {"total": 40}}
    assert [status(LOOKUP, REFUND), status(LOOKUP)] == ["failed", "passed"]
