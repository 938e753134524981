"""A real tool acts once, whatever a client retries and whenever a server stops."""

import json
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from tests.support.mock import Chunks
from tests.support.processes import Server, eventually
from tests.support.shop import calls, events, refusal, say, serve, tools, try_to_say
from tests.support.team import Team

REFUND = {"model": "bot", "messages": [{"role": "user", "content": "Refund order 17"}]}
RETRY = {"X-Stainless-Retry-Count": "1"}


def client_of(team, **options):
    return openai.OpenAI(base_url=f"{team.server_url}/api/v1", api_key=team.key, **options)


def refunds_then(mock, reply):
    mock.answer(
        lambda request: (
            reply(request) if request.body["messages"][-1]["role"] == "tool" else calls("refund")
        )
    )


@pytest.fixture
def another_server(server):
    """Starts a second web process on the shared server's database."""
    return lambda **settings: Server(server.env | settings, "--no-worker")


def test_a_client_that_times_out_and_retries_refunds_once(team, mock, shop):
    serve(team, tools=tools(shop))
    release = threading.Event()
    refunds_then(mock, lambda _: release.wait(60) and "Refunded")
    with pytest.raises(openai.ConflictError) as refused:
        client_of(team, timeout=5).chat.completions.create(**REFUND)
    release.set()

    assert refused.value.code == "already_begun"
    assert refused.value.response.request.headers["X-Stainless-Retry-Count"] == "1"
    assert (len(shop.requests), len(team.all("runs"))) == (1, 1)


def test_a_retry_is_played_if_its_first_attempt_never_began(team, mock, shop):
    serve(team, tools=tools(shop))
    refunds_then(mock, lambda _: "Refunded")

    assert team.post("chat/completions", json=REFUND, headers=RETRY).status_code == 200
    other_key = team.with_scopes("invoke")
    assert other_key.post("chat/completions", json=REFUND, headers=RETRY).status_code == 200
    assert len(shop.requests) == 2


def test_equal_bodies_each_get_a_turn_and_only_a_key_replays_a_reply(team, mock):
    serve(team)
    mock.answer("For Ann", "For Bo", "For Cy")
    create = client_of(team).chat.completions.create
    first, second = create(**REFUND), create(**REFUND)
    assert [each.choices[0].message.content for each in (first, second)] == ["For Ann", "For Bo"]

    with pytest.raises(openai.ConflictError) as refused:
        create(**REFUND, extra_headers=RETRY)
    told = refused.value.response.text + str(refused.value.response.headers)
    assert not any(word in told for word in ("For ", first.run, second.conversation_id))

    key = {"Idempotency-Key": "a"}
    keyed = [create(**REFUND, extra_headers=headers) for headers in (key, key | RETRY)]
    assert [each.choices[0].message.content for each in keyed] == ["For Cy"] * 2
    assert len(mock.requests) == 3


def test_a_first_attempt_that_waited_for_money_does_not_follow_its_retry(team, mock):
    serve(team, parameters={"max_tokens": 8})
    team.ok("PATCH", "providers/main", {"prices": {"mock": {"input": 0, "output": 1000}}})
    team.ok("PATCH", "assistants/bot", {"run_budget": "1"})
    team.ok("POST", "wallet/credit", {"amount": "1.5"})
    release = threading.Event()
    mock.answer(lambda _: release.wait(30) and "Slow", "Once")
    with ThreadPoolExecutor() as pool:
        pool.submit(say, team, "Holds the money")
        eventually(lambda: mock.requests)
        attempts = []
        for number in "01":
            headers = {"X-Stainless-Retry-Count": number}
            attempts.append(pool.submit(try_to_say, team, headers=headers))
            release.wait(1)  # A client backs off before it retries.
        release.set()
    assert sorted(each.result().status_code for each in attempts) == [200, 409]
    assert len(mock.requests) == 2


def test_a_stopping_server_lets_a_turn_finish(team, mock, another_server):
    serve(team)
    with another_server(GREENROOM_SHUTDOWN_SECONDS="120") as second:
        # This is longer than uvicorn waits for other requests.
        mock.answer(lambda _: second.process.terminate() or threading.Event().wait(6) or "Done")
        assert say(Team(second.url, team.key))["content"] == "Done"
        assert second.process.wait(60) == 0


def test_a_stopping_server_cuts_turns_off_and_no_other_server_repeats_them(
    team, mock, shop, another_server
):
    serve(team, tools=tools(shop))
    refunds_then(mock, lambda _: Chunks("Half ", 60))
    first_attempt, key = {"X-Stainless-Retry-Count": "0"}, {"Idempotency-Key": "a"}
    with another_server(GREENROOM_SHUTDOWN_SECONDS="1") as second, ThreadPoolExecutor(8) as pool:
        there = Team(second.url, team.key)
        create = client_of(there).chat.completions.create
        whole = pool.submit(create, **REFUND)
        chunks = pool.submit(lambda: list(create(**REFUND, stream=True)))
        native = pool.submit(try_to_say, there, headers=first_attempt)
        keyed = pool.submit(try_to_say, there, headers=key)
        stream = pool.submit(there.post, "assistants/bot/stream", json={"content": "Go"})
        eventually(lambda: len(mock.requests) == 10)
        assert second.stop(signal.SIGTERM) == 0

    assert (whole.exception().status_code, whole.exception().code) == (503, "cut_off")
    assert chunks.exception().code == "cut_off"
    assert refusal(native.result()) == refusal(keyed.result()) == (503, "cut_off")
    name, data = list(events(stream.result().text.splitlines()))[-1]
    assert (name, data["errors"][0]["code"]) == ("error", "cut_off")

    assert refusal(try_to_say(team, headers=RETRY)) == (409, "already_begun")
    assert refusal(try_to_say(team, headers=key | RETRY)) == (503, "cut_off")
    assert len(shop.requests) == 5
    runs = [team.read(f"runs/{run['id']}") for run in team.all("runs")]
    assert {run["status"] for run in runs} == {"errored"}
    assert all('"tool": "refund"' in json.dumps(run["turns"]) for run in runs)
