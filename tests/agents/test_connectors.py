"""What is particular to each framework: stores, deps, hooks and other shapes of agent."""

import json
import os
import subprocess
import uuid
from pathlib import Path

import pytest

from tests.support.frameworks import PYTHON, needs_frameworks, settings, shop_model
from tests.support.mock import Mock

pytestmark = [pytest.mark.standalone, needs_frameworks]

WHERE = "Where is order 17?"
STUBS = {"lookup_order": "lost"}
ALL = ["on_pydantic_ai", "on_langchain", "on_agent_framework", "on_google_adk"]


class Conversation:
    """Keeps the history as the server does: only turns that got a reply join it."""

    def __init__(self, process, reference):
        self._process, self._reference = process, reference
        self._id, self.history = str(uuid.uuid4()), []

    def start(self):
        return self._ask(None)

    def say(self, text, *, keep=True, system=None, **given):
        messages = [*self.history, {"role": "user", "content": text}]
        first = [{"role": "system", "content": system}] if system else []
        empty = {"variables": {}, "stubs": {}, "stub_rules": {}, "live_tools": []}
        turn = {"id": "1", "conversation": self._id, "messages": first + messages}
        answer = self._ask(empty | turn | given)
        if keep and answer["text"] and not answer["error"]:
            self.history = [*messages, {"role": "assistant", "content": answer["text"]}]
        return answer

    def reply(self, text, **given):
        answer = self.say(text, **given)
        assert answer["error"] is None
        return answer["text"]

    def _ask(self, turn):
        print(json.dumps([self._reference, turn]), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())


@pytest.fixture(scope="module")
def talk(tmp_path_factory):
    """One process serves all these tests, since importing a framework takes seconds."""
    with Mock() as mock:
        mock.answer(shop_model)
        with subprocess.Popen(
            [PYTHON, Path(__file__).parent / "variants/serve.py"],
            cwd=tmp_path_factory.mktemp("variants"),
            env=os.environ | settings(mock.url),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as process:
            yield lambda reference: Conversation(process, reference)
            process.kill()


@pytest.mark.parametrize(
    "reference",
    [
        *(f"{module}:stored" for module in ALL),
        "on_langchain:forgetful",
        "on_langchain:blocking",
        "on_langchain:nested",
        "on_agent_framework:forgetful",
    ],
)
def test_a_failed_or_rejected_turn_leaves_the_conversation_as_it_was(talk, reference):
    chat = talk(reference)
    assert "out of order" in chat.say("Fail.")["error"]
    first = chat.say(WHERE, stubs=STUBS)
    assert "lost" in first["text"]
    assert first["really_ran"] == []

    assert "out of order" in chat.say("Where is order 17, then fail.")["error"]
    before = f"{WHERE} | (call) | (result) | {first['text']}"
    assert chat.reply("Rejected.", keep=False) == f"{before} | Rejected."
    assert chat.reply("Two.") == f"{before} | Two."
    assert "out of order" in chat.say("Fail.")["error"]

    assert chat.reply("Three.") == f"{before} | Two. | {before} | Two. | Three."


@pytest.mark.parametrize("module", ALL)
def test_a_history_given_as_text_keeps_the_agents_own_prompt(talk, module):
    chat = talk(f"{module}:stored")
    chat.history = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]

    orders = chat.reply("Repeat your orders.", system="First rule.")
    later = chat.reply("Repeat your orders.", system="Second rule.")

    assert (orders.count("Own prompt."), orders.count("First rule.")) == (1, 1)
    assert (later.count("Own prompt."), later.count("Second rule.")) == (1, 1)
    assert "First rule." not in later


@pytest.mark.parametrize("module", ALL)
def test_reasoning_tokens_are_counted_once(talk, module):
    usage = talk(f"{module}:stored").say("Think hard.")["usage"]
    assert (usage["input_tokens"], usage["output_tokens"]) == (10, 100)


@pytest.mark.parametrize("module", ALL)
def test_only_a_live_tool_runs_for_real_and_its_error_is_reported(talk, module):
    unlisted = talk(f"{module}:stored").say(WHERE)
    broken = talk(f"{module}:stored").say(
        'Call lookup_order {"order_id": "broken"}', live_tools=["lookup_order"]
    )

    assert unlisted["really_ran"] == []
    assert unlisted["tool_calls"][0]["result"] == {"ok": True, "simulated": True}
    assert broken["really_ran"] == ["broken"]
    (call,) = broken["tool_calls"]
    assert (call["error"], call["stubbed"]) == ("The database is down.", False)


@pytest.mark.parametrize("module", ALL)
def test_a_stub_does_not_pass_by_the_agents_own_refusal(talk, module):
    answer = talk(f"{module}:vetoing").say(WHERE, stubs=STUBS)

    assert "Vetoed" in answer["text"]
    assert answer["tool_calls"] == []


@pytest.mark.parametrize("module", ALL)
def test_a_stub_does_not_make_up_a_tool_that_the_agent_lacks(talk, module):
    answer = talk(f"{module}:stored").say("Call erase {}", stubs={"erase": "Erased"})

    assert "Erased" not in answer["text"]
    assert [(call["name"], bool(call["error"])) for call in answer["tool_calls"]] == [
        ("erase", True)
    ]


@pytest.mark.parametrize(
    ("reference", "words"),
    [
        ("on_pydantic_ai:needy", "takes deps (Customer)"),
        ("on_pydantic_ai:vetoing", "may write: Veto"),
        ("on_langchain:needy", "takes a context (Customer)"),
        ("on_langchain:stored", "checkpointer, InMemorySaver"),
        ("on_langchain:chain", "takes NAME"),
        ("on_agent_framework:stored", "FileHistoryProvider"),
        ("on_google_adk:needy", "reads session state"),
        ("on_google_adk:stored", "may write: Audit"),
        ("on_google_adk:stored", "written to its SqliteSessionService"),
    ],
)
def test_notes_say_what_may_fail_and_what_is_written_to(talk, reference, words):
    assert words in talk(reference).start()["notes"]


@pytest.mark.parametrize("module", ["on_pydantic_ai", "on_langchain", "on_google_adk"])
def test_options_give_an_agent_what_it_needs(talk, module):
    without = talk(f"{module}:needy").say("Repeat your orders.")
    given = talk(f"{module}:provided").say("Repeat your orders.")

    assert without["error"]
    assert "Serve Ada." in given["text"]
    assert "with_options" not in given["notes"]


@pytest.mark.parametrize("reference", ["on_langchain:chain", "on_google_adk:needy"])
def test_a_cases_variables_reach_the_agent(talk, reference):
    assert "Serve Bo." in talk(reference).reply("Repeat your orders.", variables={"NAME": "Bo"})


@pytest.mark.parametrize(
    ("reference", "tool"),
    [("on_pydantic_ai:structured", "final_result"), ("on_langchain:structured", "Order")],
)
def test_a_structured_output_is_a_json_reply_and_no_tool_call(talk, reference, tool):
    answer = talk(reference).say(f'Call {tool} {{"number": 17}}')

    assert (json.loads(answer["text"]), answer["tool_calls"]) == ({"number": 17}, [])


def test_a_toolset_that_asks_for_approval_waits_despite_a_stub(talk):
    answer = talk("on_pydantic_ai:waiting").say(WHERE, stubs=STUBS)

    assert (answer["waiting"], answer["tool_calls"]) == (True, [])


def test_a_long_running_tool_waits_unless_a_stub_gives_its_result(talk):
    assert talk("on_google_adk:waiting").say(WHERE)["waiting"]
    stubbed = talk("on_google_adk:waiting").say(WHERE, stubs=STUBS)
    assert not stubbed["waiting"]
    assert "lost" in stubbed["text"]


def test_a_transfer_to_a_sub_agent_takes_place_and_lasts(talk):
    chat = talk("on_google_adk:team")

    chat.reply('Call transfer_to_agent {"agent_name": "returns"}')
    chat.say("Fail.")

    assert "Take returns." in chat.reply("Repeat your orders.")


@pytest.mark.parametrize(
    "reference",
    [
        "on_langchain:model",
        "on_langchain:chain",
        "on_langchain:by_hand",
        "on_langchain:partly_by_hand",
        "on_agent_framework:raw",
    ],
)
def test_where_a_stub_cannot_apply_the_turn_fails_and_the_tool_does_not_run(talk, reference):
    answer = talk(reference).say(WHERE, stubs=STUBS)

    assert "cannot apply" in answer["error"]
    assert answer["really_ran"] == []


@pytest.mark.parametrize("reference", ["on_langchain:by_hand", "on_agent_framework:raw"])
def test_tools_that_no_hook_reaches_are_still_reported(talk, reference):
    answer = talk(reference).say(WHERE)

    assert answer["really_ran"] == ["17"]
    assert [(call["name"], call["result"]) for call in answer["tool_calls"]] == [
        ("lookup_order", "shipped")
    ]


@pytest.mark.parametrize(
    "reference", ["on_langchain:model", "on_langchain:chain", "on_agent_framework:raw"]
)
def test_other_shapes_of_agent_keep_conversations_apart(talk, reference):
    one, other = talk(reference), talk(reference)
    given = {"variables": {"NAME": "Bo"}}

    assert one.reply("One.", **given) == "One."
    assert other.reply("Other.", **given) == "Other."
    assert one.reply("Two.", **given) == "One. | One. | Two."


@pytest.mark.parametrize(
    ("reference", "words"),
    [
        ("on_pydantic_ai:model", "OpenAIChatModel, which cannot be played. Pass the Agent."),
        ("on_langchain:counter", "whose state has `messages`"),
        ("on_agent_framework:workflow", "WorkflowAgent, which cannot be played"),
        ("on_google_adk:model", "Pass an agent, an App or a Runner."),
    ],
)
def test_a_frameworks_other_objects_are_refused_by_name(talk, reference, words):
    assert words in talk(reference).start()["refusal"]


def test_stubs_follow_a_handoff_and_no_trace_is_exported(talk):
    chat = talk("on_openai_agents:triage")

    handed = chat.say("Call transfer_to_orders {}")
    found = chat.say(WHERE, stubs=STUBS)

    assert [call["name"] for call in handed["tool_calls"]] == ["transfer_to_orders"]
    assert handed["tools"] == ["lookup_order", "transfer_to_orders"]
    assert (found["text"], handed["really_ran"], found["really_ran"]) == ("Found lost", [], [])


def test_a_live_tools_error_is_reported_although_the_agents_sdk_handles_it(talk):
    chat = talk("on_openai_agents:orders")

    answer = chat.say('Call lookup_order {"order_id": "broken"}', live_tools=["lookup_order"])

    assert [call["error"] for call in answer["tool_calls"]] == ["The database is down."]
    assert answer["text"].startswith("Found")


def test_an_agents_mcp_tool_runs_only_when_it_is_approved_and_live(talk):
    def cancel(**given):
        return talk("on_openai_agents:with_mcp").say('Call cancel {"order_id": "17"}', **given)

    assert cancel(live_tools=["cancel"])["waiting"]
    assert "declined" in cancel(approve={"cancel": False}, live_tools=["cancel"])["text"]
    stubbed = cancel(approve={"cancel": True}, stubs={"cancel": "stub"})
    assert (stubbed["text"], stubbed["tools"]) == ("Found stub", ["cancel"])
    assert "real cancel 1" in cancel(approve={"cancel": True}, live_tools=["cancel"])["text"]


def test_inputs_answer_the_interrupts_that_name_them(talk):
    both = talk("asking:questions").say("Hi", inputs={"city": "Oslo", "phone": "555"})

    assert both["text"] == "555 in Oslo"
    assert [each["values"] for each in both["requests"]] == [{"phone": "555"}, {"city": "Oslo"}]
    assert talk("asking:questions").say("Hi", inputs={"phone": "555"})["waiting"]
    assert "more than 50" in talk("asking:endless").say("Hi", inputs={"phone": "555"})["error"]


@pytest.mark.parametrize("agent", ["per_call", "with_breakpoint"])
def test_only_its_own_approval_resumes_a_paused_call(talk, agent):
    def say(**given):
        return talk(f"asking:{agent}").say(WHERE, stubs=STUBS, **given)

    assert say(approve={"lookup_order": True})["text"] == "Found lost"
    assert say(approve={"another": True}, inputs={"phone": "555"})["waiting"]


@pytest.mark.parametrize(
    ("agent", "call"),
    [("external", "locate {}"), ("adk", 'adk_request_input {"message": "Where are you?"}')],
)
def test_an_input_answers_a_tool_that_is_left_to_the_user(talk, agent, call):
    assert talk(f"asking:{agent}").say(f"Call {call}")["waiting"]
    assert "Oslo" in talk(f"asking:{agent}").reply(f"Call {call}", inputs={"locate": "Oslo"})
