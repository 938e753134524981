"""Each turn is a run of its own, and the runs share the messages that came before them."""

from datetime import timedelta

import pytest
from django.db.models import Sum
from django.db.models.functions import Length
from django.utils import timezone

from assistants.models import Assistant
from engine.messages import to_stored
from operations.retention import expire_assistant
from runs.models import Conversation, HistorySegment, Transcript
from runs.production.stored_state import given_of
from tests.support.media import PNG
from tests.support.team import SPEC
from workspaces.db.locks import owned_models
from workspaces.fields import JsonTextField


def words(number):
    return f"Message {number}: " + "lorem ipsum " * 200


def by_conversation_id(team, turns, attached=()):
    replies, going_on = [], {}
    for number in range(turns):
        said = [{"type": "text", "text": words(number)}, *(attached if number == 1 else ())]
        body = {"content": said, **going_on}
        replies.append(team.ok("POST", "assistants/bot/conversation", body))
        going_on = {"conversation_id": replies[-1]["conversation_id"]}


def with_an_image(team, turns):
    upload = team.ok("POST", "uploads", files={"file": ("cat.png", PNG)})["file_uri"]
    by_conversation_id(team, turns, [{"type": "image", "file_uri": upload}])


def by_whole_history(team, turns):
    messages = []
    for number in range(turns):
        messages.append({"role": "user", "content": f"{words(number)} of {turns}"})
        answer = team.ok("POST", "chat/completions", {"model": "bot", "messages": messages})
        messages.append(
            {"role": "assistant", "content": answer["choices"][0]["message"]["content"]}
        )
    return messages


def stored_bytes(team):
    return sum(
        model.objects.of(team.workspace).aggregate(size=Sum(Length(field.name)))["size"] or 0
        for model in owned_models()
        for field in model._meta.fields
        if isinstance(field, JsonTextField)
    )


def logged_prompt(team, run):
    [turn] = team.read(f"runs/{run['id']}")["turns"]
    return turn["steps"][0]["messages"]


@pytest.fixture(autouse=True)
def bot(team, mock):
    team.assistant()
    team.publish()
    mock.answer(lambda request: request.said.upper())


@pytest.mark.parametrize("talk", [by_conversation_id, by_whole_history])
def test_ten_times_the_turns_stores_at_most_twelve_times_the_bytes(team, mock, talk):
    before = stored_bytes(team)
    talk(team, 4)
    short = stored_bytes(team) - before
    talk(team, 40)
    assert stored_bytes(team) - before - short <= 12 * short
    runs = team.all("runs")[::-1]
    for place in (0, 3, 20, -1):
        assert logged_prompt(team, runs[place]) == mock.requests[place].body["messages"]


def guard_with_a_judge(team, mock, *stages):
    guard = {"when": {"type": "judge", "rubric": "Is rude."}}
    guards = {stage: [guard | {"name": stage}] for stage in stages}
    team.ok("PUT", "assistants/bot/draft", SPEC | {"guards": guards, "judge": {"model": "judge"}})
    team.publish()
    verdict = '{"reason": "It is polite.", "score": 0}'
    mock.answer(lambda request: verdict if request.body["model"] == "judge" else words("back"))


@pytest.mark.parametrize(
    ("talk", "stages"),
    [
        (by_conversation_id, ["input", "output"]),
        (with_an_image, ["input"]),
        (by_whole_history, ["output"]),
    ],
)
def test_a_guard_that_is_a_judge_stores_each_earlier_turn_once(team, mock, talk, stages):
    guard_with_a_judge(team, mock, *stages)
    before = stored_bytes(team)
    talk(team, 3)
    short = stored_bytes(team) - before
    talk(team, 30)
    assert stored_bytes(team) - before - short <= 12 * short

    [turn] = team.read(f"runs/{team.all('runs')[0]['id']}")["turns"]
    logged = [step["messages"] for step in turn["steps"] if step["type"] == "model_call"]
    sent = [request.body["messages"] for request in mock.requests[-len(stages) - 1 :]]
    assert list(map(texts, logged)) == list(map(texts, sent))


def texts(messages):
    """List the texts of a prompt, since a log holds media by reference."""
    contents = (message["content"] for message in messages)
    return [
        each if isinstance(each, str) else [part.get("text") for part in each] for each in contents
    ]


def test_what_a_judge_read_stays_until_the_last_log_that_needs_it_expires(team, mock):
    guard_with_a_judge(team, mock, "input")
    by_conversation_id(team, 6)
    bot, cutoff = Assistant.objects.find(team.workspace), timezone.now() - timedelta(days=30)
    long_ago, logs = cutoff - timedelta(days=1), Transcript.objects.of(team.workspace)
    kept = team.all("runs")[0]

    Conversation.objects.of(team.workspace).update(updated_at=long_ago)
    logs.exclude(id=kept["id"]).update(created_at=long_ago)
    list(expire_assistant(bot, cutoff))
    assert logged_prompt(team, kept) == mock.requests[-2].body["messages"]

    logs.update(created_at=long_ago)
    list(expire_assistant(bot, cutoff))
    assert not HistorySegment.objects.of(team.workspace).exists()


@pytest.mark.parametrize("talk", [by_conversation_id, by_whole_history])
def test_earlier_messages_stay_until_the_last_log_that_needs_them_expires(team, mock, talk):
    bot, cutoff = Assistant.objects.find(team.workspace), timezone.now() - timedelta(days=30)
    long_ago, logs = timezone.now() - timedelta(days=31), Transcript.objects.of(team.workspace)
    segments = HistorySegment.objects.of(team.workspace)
    talk(team, 6)
    last, kept, *_ = team.all("runs")

    Conversation.objects.of(team.workspace).update(updated_at=long_ago)
    logs.exclude(id=kept["id"]).update(created_at=long_ago)
    list(expire_assistant(bot, cutoff))
    assert team.read(f"runs/{last['id']}")["turns"] == []
    assert logged_prompt(team, kept) == mock.requests[-2].body["messages"]
    assert "Message 4" not in str(list(segments.values("messages")))

    logs.update(created_at=long_ago)
    list(expire_assistant(bot, cutoff))
    assert not segments.exists()


def test_a_conversation_that_began_with_a_callers_history_goes_on_after_its_logs_expire(team, mock):
    history = by_whole_history(team, 5)
    conversation = Conversation.objects.of(team.workspace).latest("id")
    Transcript.objects.of(team.workspace).update(created_at=timezone.now() - timedelta(days=31))
    list(expire_assistant(conversation.assistant, timezone.now() - timedelta(days=30)))
    body = {"content": "And then?", "conversation_id": str(conversation.id)}
    team.ok("POST", "assistants/bot/conversation", body)
    assert mock.requests[-1].body["messages"][1:-1] == history
    assert to_stored(given_of(conversation)) == history[:-2]
