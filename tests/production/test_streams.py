import contextlib
import threading

import httpx
import pytest
from django.conf import settings

from tests.support.databases import migrated_environment
from tests.support.mock import DONE, STOP, Chunks, Say
from tests.support.processes import Server, eventually
from tests.support.shop import calls, events, guard, heard, say, serve, tools
from tests.support.team import Team


@contextlib.contextmanager
def stream(team, headers=None, **body):
    body = {"content": "Hello", **body}
    with team.stream("POST", "assistants/bot/stream", json=body, headers=headers) as response:
        yield events(response.raise_for_status().iter_lines())


def whole(team, **body):
    """The text of the deltas, and the last event."""
    with stream(team, **body) as arriving:
        start, *deltas, last = arriving
    assert [name for name, _ in (start, *deltas)] == ["start"] + ["delta"] * len(deltas)
    return "".join(data["content"] for _, data in deltas), last


def test_a_stream_gives_the_text_and_then_the_whole_answer(team, mock):
    serve(team)
    mock.answer("Line one\n\ndata: two", Chunks("The total is", 0.1, broken=True), "Hi")
    text, (name, done) = whole(team)
    assert (name, text, done["content"]) == ("done", *["Line one\n\ndata: two"] * 2)

    text, (name, error) = whole(team, conversation_id=done["conversation_id"])
    assert (text, name, error["errors"][0]["code"]) == ("The total is", "error", "turn_failed")
    say(team, "Again", after=done)
    assert heard(mock) == ["Hello", done["content"], "Again"]


def test_a_stream_never_shows_what_an_output_guard_stops(team, mock):
    serve(team, guards={"output": [guard("guarantee", "regenerate")]})
    aside = Say("I guarantee a look.", tool_calls=[("nothing", {})])
    mock.answer(aside, "Well, I guarantee it.", "It should come.")
    assert whole(team)[0] == "It should come."
    mock.answer(Chunks("I guarantee", broken=True))
    text, last = whole(team)
    assert (text, last[0]) == ("", "error")


def test_open_streams_hold_no_thread(team, mock):
    serve(team)
    release, count = threading.Event(), settings.WEB_THREADS + 2
    mock.answer(lambda _: release.wait(60) and "Hi")
    with contextlib.ExitStack() as stack:
        streams = [stack.enter_context(stream(team)) for _ in range(count)]
        eventually(lambda: len(mock.requests) == count)
        assert len(team.all("runs", status="running")) == count
        release.set()
        assert [list(each)[-1][1]["content"] for each in streams] == ["Hi"] * count


def test_a_turn_whose_caller_hangs_up_is_errored_and_forgotten(team, mock):
    serve(team)
    mock.answer("Hi", Chunks("The total", 50, " is 4", STOP, DONE), Say("Late", delay=50), "Bye")
    first = say(team, "One")
    same = {"conversation_id": first["conversation_id"]}
    with stream(team, **same) as arriving:
        (_, start), (_, delta) = next(arriving), next(arriving)
    assert delta == {"content": "The total"}
    run = team.read(f"runs/{start['run']}", wait=30)
    assert (run["status"], run["output"]) == ("errored", "The total")
    assert "hung up" in run["reason"]

    with pytest.raises(httpx.ReadTimeout):
        team.post("assistants/bot/run", json={"content": "Lost", **same}, timeout=1)
    eventually(lambda: len(team.all("runs", status="errored")) == 2, seconds=30)
    mock.answer("Bye")
    say(team, "Two", after=first)
    assert heard(mock) == ["One", "Hi", "Two"]


def test_a_caller_with_an_idempotency_key_can_come_back_for_the_reply(team, mock):
    serve(team)
    mock.answer(Chunks("The total", 0.5, " is 4", STOP, DONE))
    key = {"Idempotency-Key": "a"}
    with stream(team, key) as arriving:
        assert [next(arriving)[0], next(arriving)[0]] == ["start", "delta"]
    assert whole(team, headers=key)[0] == "The total is 4"
    assert len(mock.requests) == 1


@pytest.mark.standalone
def test_a_turn_whose_server_is_killed_is_errored_and_never_played_again(tmp_path, mock, shop):
    env = migrated_environment(tmp_path, GREENROOM_LEASE_SECONDS="2")
    with Server(env, "--no-worker") as server, Team(server.url, server.printed("API key")) as team:
        team.provider(mock.url, prices={"mock": {"input": 1, "output": 1}})
        team.ok("POST", "wallet/credit", {"amount": "2"})
        serve(team, tools=tools(shop))
        mock.answer("Hi", calls("refund"), Say("Refunded.", delay=50), "Bye")
        first, key = say(team, "One"), {"Idempotency-Key": "a"}
        body = {"content": "Refund", "conversation_id": first["conversation_id"]}
        with stream(team, key, **body) as arriving:
            run_id = next(arriving)[1]["run"]
            eventually(lambda: len(mock.requests) == 3)
            server.kill()
        server.start()

        assert whole(team, headers=key, **body)[1][1]["errors"][0]["code"] == "cut_off"
        assert team.read(f"runs/{run_id}")["status"] == "errored"
        assert team.read("wallet")["reserved"] == "0.00"
        say(team, "Two", after=first)
        assert (heard(mock), len(shop.requests)) == (["One", "Hi", "Two"], 1)
