"""Any evaluation can be a guard's `when`."""

import json

from tests.support.actors import calling, obey
from tests.support.mock import Raw, Say

STOPPED = "Stopped."


def guarded(stage, when, **more):
    return {"guards": {stage: [{"name": "guard", "when": when, "reply": STOPPED, **more}]}}


def test_a_judge_in_a_guard_grades_the_one_text_and_errors_if_it_cannot(player, mock):
    def judge(request):
        if request.body["model"] != "judge":
            return "OK"
        if "broken" in request.said:
            return Raw(500, "Oops")
        return json.dumps({"reason": "Because.", "score": int("idiot" in request.said)})

    mock.answer(judge)
    spec = guarded("input", {"type": "judge", "rubric": "Is rude."}) | {"judge": {"model": "judge"}}
    talk = {"transcript": [{"text": "You idiot"}, {"text": "Sorry"}]}
    runs = player.play_all({"talk": talk, "broken": {"content": "broken"}}, **spec)
    assert [turn["reply"] for turn in runs["talk"]["turns"]] == [STOPPED, "OK"]
    assert runs["broken"]["status"] == "errored"
    assert "the user's last message" in mock.requests[0].body["messages"][0]["content"]


def test_a_guard_can_stop_a_reply_that_no_successful_lookup_backs(player, mock):
    mock.answer(obey)
    when = {"type": "tool_sequence", "value": ["lookup"], "negate": True}
    looks = {"content": calling(("lookup", {}))}
    cases = {"made": looks, "erred": looks | {"stub_rules": {"lookup": [{"error": "Down"}]}}}
    runs = player.play_all(
        cases | {"none": {}}, tools=[{"id": "lookup"}], **guarded("output", when)
    )
    outputs = {name: run["output"] for name, run in runs.items()}
    assert outputs == {"made": "Done.", "erred": STOPPED, "none": STOPPED}


def test_a_guard_can_count_the_tokens_used_so_far(player, mock):
    mock.answer(Say("OK", usage=(10, 5)))
    spec = guarded("input", {"type": "tokens", "max": 20, "negate": True})
    run = player.play(spec, transcript=[{"text": "Hi"}] * 3)
    assert [turn["reply"] for turn in run["turns"]] == ["OK", "OK", STOPPED]


def test_a_guards_explanation_does_not_repeat_what_it_redacted(player):
    run = player.play(
        guarded("input", {"type": "regex", "value": r"\d+"}, action="redact"), content="PIN 4711"
    )
    [step] = [step for step in run["turns"][0]["steps"] if step["type"] == "guard"]
    assert step["what_happened"] == 'The message matches the pattern "\\d+".'
