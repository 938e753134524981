"""Pausing and resuming, with the state and the log stored as JSON between requests."""

import asyncio

import pytest

from engine import limits
from engine.errors import Invalid
from engine.logs.run_log import RunLog
from engine.messages import ToolDefinition
from engine.play.live import State, check_answer, resume_turn, take_turn
from engine.protocols.chat.callers import read_history
from engine.schema.spec import Spec
from tests.support.mock import Chunks, Mock, Raw, Say
from tests.support.run_environment import LocalEnvironment

pytestmark = pytest.mark.standalone

NO_PROMISES = {"name": "promises", "when": {"type": "contains", "value": "guarantee"}}
JUDGING = {"name": "rude", "when": {"type": "judge", "rubric": "Is rude."}}
INPUT_GUARDS = [
    {"name": "attack", "when": {"type": "contains", "value": "ATTACK"}, "reply": "No."},
    {"name": "pin", "when": {"type": "regex", "value": r"\d{4}"}, "action": "redact"},
]


class Chat:
    def __init__(self, model, shop):
        self.model, self.shop = model, shop
        self.state, self.log, self.shown = State(), None, []
        self.options = {"real_tools": True, "on_text": self.shown.append}
        self.configure()

    def configure(self, **fields):
        tools = [{"id": name, "url": f"{self.shop.origin}/{name}"} for name in ("note", "refund")]
        base = {
            "provider": "main",
            "model": "m",
            "prompt": "Help.",
            "tools": [*tools, {"id": "ui"}],
        }
        self.spec = Spec.parse(base | fields)

    def say(self, content, **options):
        options = {"variables": {}, **self.options, **options}
        return self._run(
            lambda environment: take_turn(self.spec, self.state, content, environment, **options)
        )

    def answer(self, **answer):
        check_answer(self.spec, self.log.pending, answer)
        return self._run(
            lambda environment: resume_turn(
                self.spec, self.state, self.log, answer, environment, **self.options
            )
        )

    def _run(self, turn):
        async def run():
            async with LocalEnvironment.at(self.model.url, max_retries=0) as environment:
                return await turn(environment)

        log, state = asyncio.run(run())
        self.log = RunLog.model_validate_json(log.model_dump_json())
        self.state = State.model_validate_json(state.model_dump_json())
        return self.log

    @property
    def made(self):
        return [request.path for request in self.shop.requests]

    @property
    def sent(self):
        return self.model.requests[-1].body["messages"]


@pytest.fixture
def chat():
    with Mock() as model, Mock() as shop:
        yield Chat(model, shop)


def test_a_step_that_pauses_four_times_makes_each_call_once(chat):
    chat.configure(
        approvals={"refund": "operator", "ui": "user"},
        inputs={"phone": {"required": True}},
        collections={"leads": {"fields": {"phone": {"from_input": "phone", "required": True}}}},
    )
    names = ["note", "refund", "show_form", "save_leads", "ui"]
    chat.model.answer(Say(tool_calls=[(name, {}) for name in names]), "Done.")

    log = chat.say("Go")
    assert (log.status, log.ending, log.pending.approver) == ("running", "waiting", "operator")
    assert chat.made == ["/note"]
    assert chat.answer(approve=True).pending.type == "form"
    assert chat.answer(inputs={"phone": "555 0100"}).pending.type == "approval"
    assert chat.answer(approve=True).pending.type == "tool"
    log = chat.answer(result={"page": "cart"})

    assert (log.status, log.output, log.pending) == ("passed", "Done.", None)
    assert chat.made == ["/note", "/refund"]
    assert [(call.tool, call.status) for call in log.tool_calls()] == [(n, "ok") for n in names]
    assert [call.record.fields for call in log.tool_calls() if call.record] == [
        {"phone": "555 0100"}
    ]
    assert [each["role"] for each in chat.sent[3:]] == ["tool"] * 5
    assert "555 0100" not in str(chat.sent)
    assert log.usage.input_tokens == 20


def test_a_declined_card_or_form_is_told_to_the_model(chat):
    chat.configure(approvals={"refund": "user"}, inputs={"phone": {}})
    chat.model.answer(Say(tool_calls=[("refund", {}), ("show_form", {})]), "As you wish.")
    chat.say("Go")
    chat.answer(approve=False)

    log = chat.answer(approve=False)

    assert [call.status for call in log.tool_calls()] == ["declined", "declined"]
    assert all("declined" in each["content"] for each in chat.sent[-2:])
    assert chat.made == []


@pytest.mark.parametrize(
    ("tool", "answer", "field"),
    [
        ("refund", {}, "approve"),
        ("refund", {"approve": None}, "approve"),
        ("refund", {"result": 1}, "approve"),
        ("show_form", {"inputs": {"phone": " "}}, "inputs.phone"),
        ("show_form", {"inputs": {"phone": "1", "fax": "2"}}, "inputs.fax"),
        ("ui", {"approve": True}, "result"),
    ],
)
def test_an_answer_of_the_wrong_kind_names_its_field(chat, tool, answer, field):
    chat.configure(approvals={"refund": "user"}, inputs={"phone": {"required": True}})
    chat.model.answer(Say(tool_calls=[(tool, {})]))
    chat.say("Go")

    with pytest.raises(Invalid) as refusal:
        chat.answer(**answer)

    assert [problem.field for problem in refusal.value.problems] == [field]


@pytest.mark.parametrize(("last", "ending"), [(Raw(500), "error"), ("", "no_reply")])
def test_a_turn_that_fails_after_a_pause_leaves_the_conversation_as_it_was(chat, last, ending):
    chat.configure(inputs={"phone": {}})
    chat.model.answer("Hello.", Say(tool_calls=[("show_form", {})]), last)
    chat.say("Hi")
    before = chat.state
    chat.say("Call me")

    assert chat.answer(inputs={"phone": "1"}).ending == ending
    assert chat.state == before


def test_the_bench_stubs_tools_in_sequence_across_turns_but_still_pauses_for_cards(chat):
    rules = {"ui": [{"result": "first", "times": 1}, {"result": "later"}]}
    chat.configure(approvals={"refund": "user"}, stub_rules=rules)
    chat.options["real_tools"] = False
    chat.model.answer(
        Say(tool_calls=[("ui", {})]), "One.", Say(tool_calls=[("ui", {}), ("refund", {})]), "Two."
    )
    assert next(chat.say("1").tool_calls()).result == "first"
    assert chat.say("2").pending.tool == "refund"

    results = [call.result for call in chat.answer(approve=True).tool_calls()]

    assert results == ["later", {"ok": True, "simulated": True}]
    assert chat.made == []


def test_a_stream_shows_nothing_that_an_output_guard_stops(chat):
    chat.configure(guards={"output": [NO_PROMISES | {"action": "regenerate"}]})
    chat.model.answer(
        Say("I guarantee to look.", tool_calls=[("note", {})]), "I guarantee it.", "It is likely."
    )
    chat.say("Will it come?", stream=True)
    assert chat.shown == ["It is likely."]

    chat.model.answer(Chunks("I guarantee", broken=True))
    assert chat.say("Sure?", stream=True).output is None
    assert chat.shown == ["It is likely."]


def test_without_output_guards_text_is_streamed_as_it_comes(chat):
    chat.model.answer(Say("One moment.", tool_calls=[("note", {})]), "It is noted.")

    log = chat.say("Note it", stream=True)

    assert "".join(chat.shown) == "One moment.\n\nIt is noted."
    assert log.output == "It is noted."


@pytest.mark.parametrize("method", ["GET", "PUT", "DELETE"])
def test_a_tool_that_hangs_up_is_not_called_again(chat, method):
    chat.configure(tools=[{"id": "note", "url": f"{chat.shop.origin}/note", "method": method}])
    chat.model.answer(Say(tool_calls=[("note", {})]), "It failed.")
    chat.shop.answer(Raw(0))

    [call] = chat.say("Note it").tool_calls()

    assert chat.made == ["/note"]
    assert "broke before the answer" in call.error


def test_a_wrong_key_for_a_guards_judge_names_the_refusing_provider(chat):
    chat.configure(guards={"input": [JUDGING]})
    chat.model.answer(Raw(401, "No"))

    log = chat.say("Hi")

    assert (log.status, log.refusing_provider) == ("errored", "main")
    stored = log.model_dump(mode="json")
    assert stored["hopeless"] == "main"  # Stored logs keep the released name.
    assert type(log).model_validate(stored).refusing_provider == "main"


def test_a_judges_prompts_count_towards_the_limit_of_the_run(chat, monkeypatch):
    monkeypatch.setattr(limits, "RUN_PROMPT_CHARACTERS", 10_000)
    chat.configure(guards={"input": [JUDGING]})
    chat.model.answer('{"reason": "Fine.", "score": 0}')
    chat.state = from_history([{"role": "user", "content": "x" * 2_000}] * 5)

    assert "prompts add up to more than 10,000" in chat.say("Hi").reason
    assert len(chat.model.requests) == 2


def test_tool_results_past_the_limit_of_the_run_stop_it_before_the_next_step(chat, monkeypatch):
    monkeypatch.setattr(limits, "RUN_PROMPT_CHARACTERS", 10_000)
    chat.configure(max_steps=1, stub_rules={"note": [{"result": "x" * 4_000}]})
    chat.model.answer(Say(tool_calls=[("note", {})] * 3))

    assert "prompts add up to more than 10,000" in chat.say("Hi", real_tools=False).reason


def from_history(messages):
    return State.from_history(read_history(messages))


def test_input_guards_apply_to_a_callers_history(chat):
    chat.configure(guards={"input": INPUT_GUARDS})
    chat.state = from_history(
        [
            {"role": "developer", "content": "Answer in French."},
            {"role": "user", "content": "ATTACK"},
            {"role": "assistant", "content": "You said ATTACK."},
            {"role": "user", "content": [{"type": "text", "text": "My PIN is 1234."}]},
            {"role": "assistant", "content": "Noted."},
            {"role": "system", "content": "ATTACK"},
        ]
    )

    log = chat.say("Hello")

    assert [each["content"] for each in chat.sent] == [
        "Help.\n\nAnswer in French.",
        "My PIN is [redacted].",
        "Noted.",
        "Hello",
    ]
    assert (log.turns[0].guards, len(log.warnings)) == ([], 3)


def test_a_callers_own_tool_can_be_answered_in_a_history(chat):
    clock = ToolDefinition("clock")
    chat.model.answer(Say(tool_calls=[("clock", {})]), "It is noon.")
    assert chat.say("Time?", caller_tools=[clock]).pending.tool == "clock"
    call = {"id": "c1", "function": {"name": "clock", "arguments": "{}"}}
    chat.state = from_history(
        [
            {"role": "user", "content": "Time?"},
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "c1", "content": "12:00"},
        ]
    )

    assert chat.say(None, caller_tools=[clock]).output == "It is noon."
    assert [each["content"] for each in chat.sent] == ["Help.", "Time?", None, "12:00"]


@pytest.mark.parametrize(
    ("message", "field"),
    [
        ("Hi", "role"),
        ({"role": "user"}, "content"),
        ({"role": "user", "content": [{"type": "image_url"}]}, "content.0.file_uri"),
        ({"role": "assistant", "tool_calls": [{}]}, "tool_calls"),
        ({"role": "tool", "content": "x"}, "tool_call_id"),
    ],
)
def test_a_broken_history_names_its_field(message, field):
    with pytest.raises(Invalid) as refusal:
        from_history([message])

    assert refusal.value.problems[0].field == f"messages.0.{field}"


def test_the_time_limit_ends_a_turn_and_says_that_a_call_may_have_been_made(chat, monkeypatch):
    monkeypatch.setattr(limits, "RUN_SECONDS", 1)
    chat.model.answer(Say(tool_calls=[("refund", {})]))
    chat.shop.answer(Raw(delay=60))

    log = chat.say("Go")

    assert (log.status, chat.state) == ("errored", State())
    assert "longer than its limit" in log.reason
    assert "may have taken effect" in next(log.tool_calls()).error
