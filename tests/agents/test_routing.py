"""The server's side of attached agents. The tests play the agent's process, through the API."""

from datetime import timedelta

from django.utils import timezone

from tests.support.logs import tool_calls
from tests.support.processes import eventually
from tests.support.team import errors, filled

AT_A = {"attached": True, "revision": "a"}


class Process:
    def __init__(self, team, revision="a", slug="bot", **more):
        self.team = team
        body = {"revision": revision, **more}
        self.attachment = team.ok("POST", f"assistants/{slug}/attachments", body)
        self.path = f"attachments/{self.attachment['id']}"

    def poll(self, **body):
        return self.team.ok("POST", f"{self.path}/poll", body)

    def take(self):
        (turn,) = eventually(lambda: self.poll(wait=1)["turns"])
        return turn

    def answer(self, turn, **answer):
        body = {"answers": [{"id": turn["id"], **answer}]}
        return self.team.ok("POST", f"{self.path}/answers", body)["accepted"]


def start(team, agent=None, slug="bot", **case):
    spec = {"spec": {"agent": agent}} if agent else {}
    return team.start_suite(slug, tests=[filled(case)], **spec)


def run_of(team, started):
    team.ended("suite-runs", started)
    (result,) = team.all(f"suite-runs/{started['id']}/results")
    return team.read(f"runs/{result['run']}")


def test_a_turn_is_fetched_and_keeps_its_first_answer(team):
    team.assistant(agent=AT_A)
    process = Process(team)
    started = start(team, stubs={"find": 1}, variables={"X": "y"}, expect={"tool:find": "called"})

    turn = process.take()
    call = {"name": "find", "arguments": {"q": "\0"}, "result": 1, "stubbed": True}
    usage = {"input_tokens": 7, "output_tokens": 2}
    assert process.answer(turn, text="Hi", tool_calls=[call], usage=usage) == [turn["id"]]
    assert process.answer(turn, text="Again") == []

    assert turn["messages"] == [{"role": "user", "content": "Hello"}]
    assert (turn["stubs"], turn["variables"]) == ({"find": 1}, {"X": "y"})
    run = run_of(team, started)
    assert (run["status"], run["output"], run["usage"]["input_tokens"]) == ("passed", "Hi", 7)
    assert tool_calls(run, "tool", "mode") == [("find", "stubbed")]


def test_a_turn_that_was_lost_on_its_way_is_sent_again_but_only_to_the_same_process(team):
    team.assistant(agent=AT_A)
    first = Process(team)
    started = start(team)
    turn = first.take()
    second = Process(team)

    assert first.poll(holding=[turn["id"]]) == {
        "turns": [],
        "calls": [],
        "dropped": [],
        "abandoned_sandboxes": [],
    }
    assert second.poll()["turns"] == []
    assert second.answer(turn, text="Not mine") == []
    assert first.poll()["turns"] == [turn]
    first.answer(turn, text="Mine")
    assert run_of(team, started)["output"] == "Mine"


def test_a_conversation_stays_with_its_process_until_that_one_leaves(team):
    team.assistant(agent=AT_A)
    first, second = Process(team), Process(team)
    started = start(team, transcript=[{"role": "user", "text": text} for text in "123"])

    first.answer(first.take(), text="a")
    assert second.poll(wait=0.5)["turns"] == []
    first.answer(first.take(), text="b")
    team.ok("DELETE", first.path)
    last = second.take()
    second.answer(last, text="c")

    assert [message["content"] for message in last["messages"]] == list("1a2b3")
    assert run_of(team, started)["status"] == "passed"


def test_each_revision_and_assistant_gets_only_its_own_turns(team):
    team.assistant(agent=AT_A)
    team.assistant("other", agent=AT_A)
    processes = {
        "a": Process(team, "a"),
        "b": Process(team, "b"),
        "unpinned": Process(team, "c", takes_unpinned=True),
        "other": Process(team, "a", slug="other"),
    }
    started = {
        "a": start(team, content="a"),
        "b": start(team, AT_A | {"revision": "b"}, content="b"),
        "unpinned": start(team, {"attached": True}, content="unpinned"),
        "other": start(team, slug="other", content="other"),
    }

    for name in reversed(processes):
        turns = eventually(lambda name=name: processes[name].poll(room=9, wait=1)["turns"])
        assert [turn["messages"][0]["content"] for turn in turns] == [name]
        processes[name].answer(turns[0], text=name)

    assert all(run_of(team, started[name])["output"] == name for name in started)


def test_with_nothing_attached_runs_end_with_that_reason(team, outsider):
    for each in (team, outsider):
        each.assistant(agent=AT_A)
    other_revision = Process(team, "b")
    stranger = Process(outsider, "a")
    pinned, unpinned = start(team), start(team, {"attached": True})

    def has_ended():
        """Polling keeps both attached, however long the worker takes."""
        assert other_revision.poll(wait=0.2)["turns"] == stranger.poll(wait=0.2)["turns"] == []
        return team.read(f"suite-runs/{pinned['id']}")["finished_at"]

    eventually(has_ended)
    pinned, unpinned = run_of(team, pinned), run_of(team, unpinned)

    assert pinned["status"] == unpinned["status"] == "errored"
    assert 'No agent is attached at revision "a", only at "b"' in pinned["reason"]
    assert "No agent is attached. Start one with `greenroom attach" in unpinned["reason"]


def test_the_turn_of_a_process_that_fell_silent_errors_and_is_not_played_again(team):
    from runs.models import Attachment

    team.assistant(agent=AT_A)
    dying = Process(team)
    started = start(team)
    dying.take()
    spare = Process(team)

    rows = Attachment.objects.by_id(team.workspace.id, [dying.attachment["id"]])
    rows.update(seen_at=timezone.now() - timedelta(minutes=1))

    assert spare.poll(wait=1)["turns"] == []
    run = run_of(team, started)
    assert run["status"] == "errored"
    assert "went away during this turn" in run["reason"]
    assert [one["id"] for one in team.all("assistants/bot/attachments")] == [spare.attachment["id"]]


def test_a_cancelled_turn_is_dropped(team):
    team.assistant(agent=AT_A)
    process = Process(team)
    started = start(team)
    turn = process.take()

    team.ok("POST", f"suite-runs/{started['id']}/cancel")

    assert eventually(lambda: process.poll(holding=[turn["id"]], wait=1)["dropped"]) == [turn["id"]]
    assert process.answer(turn, text="Late") == []
    assert run_of(team, started)["status"] == "cancelled"


def test_no_other_workspace_or_key_can_use_an_attachment(team, outsider):
    for each in (team, outsider):
        each.assistant(agent=AT_A)
    process = Process(team)
    started = start(team)
    turn = process.take()
    forged = {"answers": [{"id": turn["id"], "text": "Forged"}]}

    for other in (outsider, team.with_scopes("test")):
        assert other.post(f"{process.path}/poll", json={}).status_code == 404
        assert other.post(f"{process.path}/answers", json=forged).status_code == 404
        assert other.delete(process.path).status_code == 404
    assert outsider.all("assistants/bot/attachments") == []
    assert Process(outsider).answer(turn, text="Forged") == []
    viewer = team.with_scopes("read")
    assert viewer.post("assistants/bot/attachments", json={"revision": "a"}).status_code == 403

    process.answer(turn, text="True")
    assert run_of(team, started)["output"] == "True"


def test_only_a_key_that_may_write_opens_the_gate_and_only_for_its_revision(team):
    team.assistant(agent=AT_A)
    team.case()

    def gate_after(process):
        started = team.start_suite()
        process.answer(process.take(), text="Hi")
        assert team.ended("suite-runs", started)["status"] == "passed"
        return team.read("assistants/bot/gate")["state"]

    assert gate_after(Process(team.with_scopes("test"))) == "not_run"
    [case] = team.all("assistants/bot/test-cases")
    assert (case["last_run_status"], case["unproved"]) == ("idle", True)
    assert team.read("assistants/bot/gate")["unproved"] == ["case"]
    [suite] = team.all("assistants/bot/suite-runs")
    assert "passed without proof" in suite["warnings"][0]
    assert "passed without proof" in team.get(f"suite-runs/{suite['id']}/junit").text
    assert gate_after(Process(team)) == "open"
    team.assistant(agent=AT_A | {"revision": "b"})
    assert team.read("assistants/bot/gate")["state"] == "not_run"


def test_a_pass_from_a_key_that_may_only_test_excuses_no_failure_at_the_gate(team):
    team.assistant(agent=AT_A)
    team.ok("PATCH", "assistants/bot", {"gate_policy": "no_regressions"})
    team.publish()
    team.assistant(agent=AT_A | {"revision": "b"})
    team.case(evaluations=[{"type": "equals", "value": "right"}])
    old, new = Process(team, "a"), Process(team, "b")
    cut_short = team.start_suite(against="published")
    for process in (new, new, new, old, old):
        process.answer(process.take(), text="wrong")
    new.take()
    team.ok("POST", f"suite-runs/{cut_short['id']}/cancel")
    team.ok("DELETE", new.path)

    weak = Process(team.with_scopes("test"), "b")
    started = team.start_suite(against="published")

    def play():
        for turn in weak.poll(room=9, wait=0.2)["turns"]:
            weak.answer(turn, text="right")
        for turn in old.poll(room=9)["turns"]:  # The cancel may have dropped its earlier answers.
            old.answer(turn, text="wrong")
        return team.read(f"suite-runs/{started['id']}")["verdict"]

    verdict = eventually(play)
    assert len(verdict["flaky"]) == 1, verdict
    assert team.read("assistants/bot/gate")["state"] == "not_run"


def test_production_calls_and_streaming_cases_are_refused_with_a_reason(team):
    team.assistant(agent=AT_A)
    process = Process(team)

    called = team.post("assistants/bot/run", json={"content": "Hi", "version": "draft"})
    streamed = run_of(team, start(team, test_type="streaming"))

    assert "attached agent" in errors(called, 409)[None]
    assert streamed["status"] == "errored"
    assert "cannot run a streaming case" in streamed["reason"]
    assert process.poll()["turns"] == []


def test_a_malformed_answer_is_refused_by_field_and_the_turn_stays_open(team):
    team.assistant(agent=AT_A)
    process = Process(team)
    started = start(team)
    turn = process.take()

    wrong = {"id": turn["id"], "txt": "Hi", "usage": {"input_tokens": -1}}
    refused = team.post(f"{process.path}/answers", json={"answers": [wrong]})

    assert "answers.0.txt" in errors(refused)
    process.answer(turn, text="Hi")
    assert run_of(team, started)["status"] == "passed"
