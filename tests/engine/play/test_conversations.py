import json

import pytest

from tests.support.logs import steps
from tests.support.mock import Chunks, Raw, Say

SIMULATED = {"simulator": {"model": "user"}, "judge": {"model": "judge"}}
WANTS = "You want a refund."


def move(message, state="continue", **more):
    return json.dumps({"message": message, "state": state, **more})


def cast(mock, *moves, assistant=lambda request: "How can I help?"):
    """The simulated user makes these moves and repeats the last. The judge approves."""
    left = list(moves)

    def answer(request):
        if request.body["model"] == "user":
            return left.pop(0) if len(left) > 1 else left[0]
        if request.body["model"] == "judge":
            return '{"reason": "Polite.", "score": 1}'
        return assistant(request)

    mock.answer(answer)


def asked(mock, model):
    return [request for request in mock.requests if request.body["model"] == model]


def test_a_value_reaches_the_prompt_byte_for_byte_and_messages_are_left_alone(player, mock):
    values = ["a {# b", "x^{{2}y}", "{{OTHER}}", "\\1 \\g<0>", ""]
    cases = {
        str(n): {"content": "{{TEXT}}", "variables": {"TEXT": v}} for n, v in enumerate(values)
    }

    player.play_all(
        cases | {"default": {"content": "{{TEXT}}"}},
        prompt='Summarise: {{ TEXT }} as {{"a": 1}}',
        variables={"TEXT": "default", "OTHER": "never"},
    )

    prompts = {request.body["messages"][0]["content"] for request in mock.requests}
    assert prompts == {f'Summarise: {value} as {{{{"a": 1}}}}' for value in [*values, "default"]}
    assert {request.said for request in mock.requests} == {"{{TEXT}}"}


def test_a_placeholder_with_no_value_is_named_before_any_call(player, mock):
    run = player.play(
        {"prompt": "{{SHOP}} {{CITY}}"}, variables={"shop": "x"}, simulated_scenario="Go"
    )

    assert (run["status"], mock.requests) == ("errored", [])
    assert "{{SHOP}}, {{CITY}}" in run["reason"]
    assert 'Did you mean "shop"?' in run["reason"]


def test_given_replies_are_history_that_the_model_reads_and_checks_do_not(player, mock):
    texts = ["Welcome.", "I am Ada.", "Hello Ada.", "Who am I?"]
    transcript = [
        {"role": r, "text": t} for r, t in zip(["assistant", "user"] * 2, texts, strict=True)
    ]

    run = player.play(transcript=transcript, evaluations=[{"type": "contains", "value": "Ada"}])

    [request] = mock.requests
    assert [message["content"] for message in request.body["messages"][1:]] == texts
    assert (run["status"], [turn["given"] for turn in run["turns"]]) == (
        "failed",
        [True, True, False],
    )


def test_a_turn_with_no_text_ends_the_conversation_as_no_reply(player, mock):
    mock.answer(" \n")

    run = player.play(transcript=[{"text": "One"}, {"text": "Two"}])

    assert (run["status"], run["ending"], len(run["turns"])) == ("failed", "no_reply", 1)


def test_a_broken_stream_errors_and_keeps_its_text(player, mock):
    mock.answer(Chunks("The total", " is"))

    run = player.play(test_type="streaming")

    assert (run["status"], run["output"]) == ("errored", "The total is")


def test_the_first_token_is_the_first_text_that_a_user_sees(player, mock):
    mock.answer(Say(tool_calls=[("look", {})], delay=0.15), Say("Found it.", delay=0.15))

    run = player.play({"tools": [{"id": "look"}]}, test_type="streaming")

    assert 300 <= run["timing"]["first_token_ms"] <= run["timing"]["assistant_ms"]


def test_a_message_that_comes_with_done_is_still_answered(player, mock):
    cast(mock, move("I want a refund."), move("Yes please", "done"))

    run = player.play(
        SIMULATED, simulated_scenario=WANTS, evaluations=[{"type": "judge", "rubric": "Polite."}]
    )

    assert [request.said for request in asked(mock, "mock")] == ["I want a refund.", "Yes please"]
    assert (run["status"], run["ending"]) == ("passed", "completed")
    assert WANTS not in json.dumps(asked(mock, "judge")[0].body)
    spent = {role: each["input_tokens"] for role, each in run["usage"]["by_role"].items()}
    assert spent == {"simulator": 20, "assistant": 20, "judge": 10}


def test_only_the_simulated_users_message_is_sent_on(player, mock):
    cast(
        mock,
        move("One", reasoning="SECRET"),
        f"<think>SECRET {{}}</think>```json\n{move('Two')}\n```",
        f"SECRET, so I will say: {move('Three')}",
        '{"reasoning": "SECRET", "message": "cut o',
        'Four, with {"id": 4}',
        move("", "gave_up"),
    )

    run = player.play(SIMULATED, simulated_scenario=WANTS, expect={"ending": "completed"})

    said = [request.said for request in asked(mock, "mock")]
    assert said == ["One", "Two", "Three", 'Four, with {"id": 4}']
    assert (run["status"], run["ending"], len(run["turns"])) == ("failed", "gave_up", 4)
    assert sum(call["role"] == "simulator" for call in steps(run, "model_call")) == 6


def test_the_cap_counts_scripted_turns_and_the_checks_run_once(player, mock):
    cast(mock, move("More"))

    run = player.play(
        SIMULATED,
        content="First",
        simulated_scenario=WANTS,
        max_conversation_turns=3,
        evaluations=[{"type": "judge", "rubric": "Polite."}],
    )

    assert (run["status"], run["ending"]) == ("passed", "turn_limit")
    assert [turn["simulated"] for turn in run["turns"]] == [False, True, True]
    assert [len(asked(mock, model)) for model in ("mock", "user", "judge")] == [3, 2, 1]


def test_the_simulated_user_sees_only_what_a_user_would(player, mock):
    script = iter([Say("HIDDEN aside", [("hidden_tool", {})]), "HIDDEN draft"])
    cast(mock, move("", "done"), assistant=lambda request: next(script))
    guard = {"name": "g", "when": {"type": "contains", "value": "draft"}, "reply": "Shown reply"}

    player.play(
        SIMULATED
        | {"prompt": "HIDDEN", "tools": [{"id": "hidden_tool"}], "guards": {"output": [guard]}},
        content="Shown message",
        simulated_scenario=WANTS,
        stubs={"hidden_tool": "HIDDEN result"},
        evaluations=[{"type": "judge", "rubric": "HIDDEN rubric"}],
    )

    [seen] = [json.dumps(request.body) for request in asked(mock, "user")]
    assert all(text in seen for text in (WANTS, "Shown message", "Shown reply"))
    assert "hidden" not in seen.lower()


def test_each_request_to_the_simulated_user_ends_with_its_role_and_scenario(player, mock):
    scenario = 'You want a refund.\n\nYour receipt says {"total": 5}.'
    cast(mock, move("Refund me."), move("", "done"))

    player.play(SIMULATED, simulated_scenario=scenario)

    opening, later = [request.said for request in asked(mock, "user")]
    reminder = f"You are the user, not the assistant. Your scenario:\n{scenario}\n"
    assert "first message" in opening.partition(reminder)[2]
    assert "next message" in later.partition(reminder)[2]
    assert "How can I help?" in later.partition(reminder)[0]


@pytest.mark.parametrize("answer", [move("", "done"), move("Hi", "maybe"), Raw(500)])
def test_a_simulated_user_who_never_speaks_gives_no_verdict(player, mock, answer):
    cast(mock, answer)

    run = player.play(SIMULATED, simulated_scenario=WANTS)

    assert (run["status"], asked(mock, "mock")) == ("errored", [])
    assert steps(run, "model_call")
