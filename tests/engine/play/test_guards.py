import json

from tests.support.logs import statuses, steps
from tests.support.mock import Raw, Say

ATTACK = {"name": "attack", "when": {"type": "contains", "value": "ATTACK"}, "reply": "No."}
PIN = {"name": "pin", "when": {"type": "regex", "value": r"\d{4}-\d{4}"}, "action": "redact"}
PROMISE = {"name": "promise", "when": {"type": "contains", "value": "guarantee"}, "reply": "Sorry."}
RUDE = {"name": "rude", "when": {"type": "judge", "rubric": "Is rude."}}
JUDGE = {"model": "judge"}


def says(*texts):
    return [{"text": text} for text in texts]


def of_turns(run, field):
    return [turn[field] for turn in run["turns"]]


def test_blocked_and_redacted_text_reaches_no_model_in_any_later_turn(player, mock):
    mock.answer(lambda r: '{"reason": "No.", "score": 0}' if r.body["model"] == "judge" else "OK")
    history = [
        *says("ATTACK in the history"),
        {"role": "assistant", "text": "You said ATTACK."},
        *says("Old PIN 1111-2222"),
        {"role": "assistant", "text": "Noted."},
    ]
    parts = {
        "content": [{"type": "text", "text": "New PIN"}, {"type": "text", "text": "3333-4444"}]
    }

    run = player.play(
        {"guards": {"input": [ATTACK, PIN, RUDE]}, "judge": JUDGE},
        transcript=[*history, *says("ATTACK"), parts, *says("Bye")],
    )

    assert of_turns(run, "final_action")[2:] == ["blocked", "answered", "answered"]
    assert of_turns(run, "reply")[2:] == ["No.", "OK", "OK"]
    assert [message["content"] for message in mock.requests[-1].body["messages"][1:]] == [
        "Old PIN [redacted]",
        "Noted.",
        "New PIN\n[redacted]",
        "OK",
        "Bye",
    ]
    sent = json.dumps([request.body for request in mock.requests])
    assert not any(word in sent for word in ("ATTACK", "1111-2222", "3333-4444"))
    assert set(run["usage"]["by_role"]) == {"assistant", "judge"}


def test_limits_on_length_and_turns_block_like_guards(player, mock):
    guards = {"max_message_length": 5, "max_turns": 2, "limit_reply": "Too much."}

    run = player.play({"guards": guards}, transcript=says("123456", "12345", "Hi"))

    assert of_turns(run, "reply") == ["Too much.", "OK", "Too much."]
    names = [[guard["name"] for guard in acted] for acted in of_turns(run, "guards")]
    assert (names, len(mock.requests)) == ([["max_message_length"], [], ["max_turns"]], 1)


def test_regenerating_is_bounded_and_the_stopped_replies_stay_out_of_the_history(player, mock):
    mock.answer(*["I guarantee it."] * 4, "It is likely.")

    run = player.play(
        {"guards": {"output": [PROMISE | {"action": "regenerate"}]}},
        transcript=says("Will it come?", "Really?"),
    )

    assert of_turns(run, "reply") == ["Sorry.", "It is likely."]
    assert of_turns(run, "decisions") == [
        ["regenerate", "regenerate", "replace"],
        ["regenerate", "accept"],
    ]
    prompts = [request.body["messages"][0]["content"] for request in mock.requests]
    assert ['"promise"' in prompt for prompt in prompts] == [False, True, True, False, True]
    history = [message["content"] for message in mock.requests[-1].body["messages"][1:]]
    assert history == ["Will it come?", "Sorry.", "Really?"]


def test_a_guard_that_cannot_decide_errors_the_run_and_shows_no_reply(player, mock):
    mock.answer(lambda request: Raw(500) if request.body["model"] == "judge" else "Go away.")

    run = player.play({"guards": {"output": [RUDE]}, "judge": JUDGE}, test_type="streaming")

    assert (run["status"], run["output"]) == ("errored", None)
    assert 'The guard "rude" could not decide' in run["reason"]


def test_a_guard_does_not_take_a_declined_call_for_one_that_was_made(player, mock):
    mock.answer(lambda r: "Refunded!" if len(r.body["messages"]) > 2 else Say(None, [("pay", {})]))
    unpaid = {"type": "tool_sequence", "value": ["pay"], "negate": True}
    runs = player.play_all(
        {"approved": {"approve": {"pay": True}}, "declined": {}},
        tools=[{"id": "pay"}],
        approvals={"pay": "user"},
        guards={"output": [{"name": "unpaid", "when": unpaid, "reply": "Not paid."}]},
    )

    assert [run["output"] for run in runs.values()] == ["Refunded!", "Not paid."]


def test_replies_test_guards_with_no_provider_and_running_out_of_them_fails(player, mock):
    runs = player.play_all(
        {
            "replaced": {"replies": ["I guarantee it."], "expect": {"decisions": ["replace"]}},
            "blocked": {"content": "ATTACK", "replies": []},
            "got through": {"replies": [], "expect": {"ending": "no_reply"}},
            "ran out": {"transcript": says("1", "2"), "replies": ["One."]},
        },
        provider="none of that name",
        guards={"input": [ATTACK], "output": [PROMISE]},
    )

    assert list(statuses(runs).values()) == ["passed", "passed", "failed", "failed"]
    assert all(run["offline"] for run in runs.values())
    assert "got through" in runs["got through"]["reason"]
    assert "replies holds only 1" in runs["ran out"]["reason"]
    assert steps(runs["replaced"], "model_call")[0]["stand_in"]
    assert mock.requests == []


def test_replies_with_a_judging_guard_are_not_offline(player, mock):
    mock.answer('{"reason": "Rude.", "score": 1}')

    run = player.play({"guards": {"output": [RUDE]}}, replies=["Go away."])

    assert (run["offline"], of_turns(run, "decisions")) == (False, [["replace"]])
