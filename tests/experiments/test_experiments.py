"""The model here obeys exactly the sentences that its prompt holds."""

import json
import threading

import pytest
from django.db import connection

from runs.queue.enqueue import Queue
from tests.support.processes import eventually
from tests.support.team import SPEC, errors

FORMAT, RETURNS, SHIPPING = "End with Thanks.", "Returns take 30 days.", "Shipping is free."
POLITE, NO_POEMS = "Be polite.", "Never write poems."
PROMPT = f"# Shop\n{FORMAT} {RETURNS}\n- {SHIPPING}\n- {POLITE}\n- {NO_POEMS}\n"


def obedient(request):
    system, said = (request.body["messages"][at]["content"] for at in (0, -1))
    if "You are the judge" in system:
        is_broken = POLITE in system and "Go away" in str(said)
        return json.dumps({"reason": "I read it.", "score": 0 if is_broken else 1})
    is_terse = request.body["model"] == "terse" or ("Be brief." in system and "Hurry." in system)
    words = [
        "30 days." * (RETURNS in system and not is_terse),
        "Free." * (SHIPPING in system),
        "Go away." * (POLITE not in system),
        "Thanks." * (FORMAT in system),
    ]
    return " ".join(["Well.", *words])


def contains(*texts):
    return [{"type": "contains", "value": text} for text in texts]


@pytest.fixture
def team(team, mock):
    mock.answer(obedient)
    team.assistant(prompt=PROMPT)
    team.cases(
        {"name": "returns", "evaluations": contains("30 days", "Thanks")},
        {"name": "shipping", "evaluations": contains("Free", "Thanks")},
    )
    return team


def experiment(team, kind, **body):
    started = team.ok("POST", "assistants/bot/experiments", {"kind": kind, **body})
    return team.ended("experiments", started)


def evidence(team):
    statuses = [case["last_run_status"] for case in team.all("assistants/bot/test-cases")]
    return statuses, team.read("assistants/bot/gate"), team.read("assistants/bot/draft")


def test_rules_tells_protected_unchecked_and_unexercised_apart(team):
    before, ended = evidence(team), experiment(team, "rules")
    assert (ended["status"], ended["reason"]) == ("finished", "")
    assert [(r["text"], r["outcome"], r["cases"]) for r in ended["result"]["rules"]] == [
        (FORMAT, "protected", ["returns", "shipping"]),
        (RETURNS, "protected", ["returns"]),
        (f"- {SHIPPING}", "protected", ["shipping"]),
        (f"- {POLITE}", "unchecked", ["returns", "shipping"]),
        (f"- {NO_POEMS}", "unexercised", []),
    ]
    assert "Go away" in team.read(f"runs/{ended['result']['rules'][3]['run']}")["output"]
    assert ended["runs"] == len(team.all("runs"))
    assert evidence(team) == before


def test_blame_finds_a_pair_of_edits_and_one_can_be_undone(team):
    team.suite()
    team.publish()
    edited = f"Be brief. {PROMPT}- Smile.\n- Hurry.\n".replace(
        "Be brief. # Shop", "# Shop\nBe brief."
    )
    team.assistant(prompt=edited, parameters={"temperature": 0.2})
    ended = experiment(team, "blame")
    [case] = ended["result"]["cases"]
    assert (case["name"], case["undoing_mends"]) == ("returns", True)
    assert [(e["part"], e["before"], e["after"]) for e in case["edits"]] == [
        ("prompt", None, "Be brief."),
        ("prompt", None, "- Hurry."),
    ]
    undo = (f"experiments/{ended['id']}/undo", {"case": "returns", "edit": 1})
    team.ok("POST", *undo)
    draft = team.read("assistants/bot/draft")
    assert (draft["prompt"], draft["parameters"]) == (edited[:-9], {"temperature": 0.2})
    assert team.post(undo[0], json=undo[1]).status_code == 409


def test_a_matrix_compares_variants_under_one_judge_and_changes_no_evidence(team, mock):
    team.case(name="judged", evaluations=[{"type": "judge", "rubric": "It answers."}])
    variants = [{"name": "draft"}, {"name": "terse", "spec": {"model": "terse"}}]
    before, ended = evidence(team), experiment(team, "matrix", variants=variants, repeats=6)
    draft, terse = ended["result"]["variants"]
    assert (draft["counts"]["passed"], terse["counts"]["passed"], ended["runs"]) == (3, 2, 36)
    assert len(team.all(f"suite-runs/{terse['suite_run']}/results")) == 3
    [difference] = ended["result"]["differences"]
    assert (difference["better"], difference["more_than_luck"]) == ("draft", True)
    judges = [r.body["model"] for r in mock.requests if "You are the judge" in str(r.body)]
    assert set(judges) == {"mock"}
    assert evidence(team) == before
    team.ok("POST", f"experiments/{ended['id']}/adopt", {"variant": "terse"})
    assert team.read("assistants/bot/draft")["model"] == "terse"


def test_an_experiment_stays_within_its_cap_and_finds_nothing_by_stopping(team):
    ended = experiment(team, "rules", max_runs=8)
    assert (ended["status"], "stopped early" in ended["reason"]) == ("finished", True)
    assert len(team.all("runs")) <= 8
    assert {rule["outcome"] for rule in ended["result"]["rules"]} == {"undecided"}


def test_errors_are_no_evidence(team):
    team.ok("DELETE", "providers/main")
    ended = experiment(team, "rules")
    assert (ended["status"], "main" in ended["reason"]) == ("errored", True)
    assert {rule["outcome"] for rule in ended["result"]["rules"]} == {"undecided"}


@pytest.mark.parametrize(
    "body", [{"kind": "rules"}, {"kind": "matrix", "variants": [{"name": "a"}]}]
)
def test_cancelling_stops_its_runs(team, mock, body):
    released = threading.Event()
    mock.answer(lambda _: released.wait(60) and "Late")
    started = team.ok("POST", "assistants/bot/experiments", body)
    eventually(lambda: mock.requests)
    assert team.ok("POST", f"experiments/{started['id']}/cancel")["status"] == "cancelled"
    released.set()
    assert {run["status"] for run in team.all("runs")} == {"cancelled"}


def test_a_request_that_cannot_be_held_names_its_field(team):
    refused = {
        "against": {"kind": "blame"},
        "variants": {"kind": "rules", "variants": [{"name": "a"}]},
        "variants.0.spec.modle": {
            "kind": "matrix",
            "variants": [{"name": "a", "spec": {"modle": 1}}],
        },
        "variants.0.spec.judge": {
            "kind": "matrix",
            "variants": [{"name": "a", "spec": {"judge": {}}}],
        },
        "max_runs": {"kind": "matrix", "variants": [{"name": "a"}], "max_runs": 1},
    }
    for field, body in refused.items():
        assert list(errors(team.post("assistants/bot/experiments", json=body))) == [field]
    assert team.all("assistants/bot/experiments") == []
    body = {"kind": "matrix", "variants": [{"name": "a"}, {"name": "b"}]}
    assert team.ok("POST", "assistants/bot/experiments/estimate", body)["runs"] == 4


def test_working_out_a_round_holds_no_lock_and_delays_no_other_workspaces_verdict(
    team, new_team, mock, monkeypatch
):
    prepare, release, in_transaction = Queue.prepare, threading.Event(), []

    def slow_for_variants(queue, entries, **options):
        if entries[0].case.name == "returns":
            in_transaction.append(connection.in_atomic_block)
            if not connection.in_atomic_block:
                release.wait(120)
        return prepare(queue, entries, **options)

    other = new_team()
    other.provider(mock.url)
    other.assistant(prompt=PROMPT)
    other.case(evaluations=contains("Thanks"))
    other.suite()
    other.publish()
    other.ok("PUT", "assistants/bot/draft", SPEC | {"prompt": f"{PROMPT}- Smile."})
    monkeypatch.setattr(Queue, "prepare", slow_for_variants)
    started = team.ok("POST", "assistants/bot/experiments", {"kind": "rules"})
    try:
        eventually(lambda: in_transaction)
        assert other.suite(against="published")["status"] == "passed"
        assert in_transaction == [False]
    finally:
        release.set()
    assert team.ended("experiments", started)["status"] == "finished"
