"""People's labels measure the judge, and change no verdict."""

import json
import re
from datetime import timedelta
from pathlib import Path

import pytest
from django.utils import timezone

LLMBAR = Path(__file__).parents[3] / "shared/data/llmbar/natural-gpt-4.json"
FAIR = {"type": "judge", "name": "fair", "rubric": "Is fair."}
AGREEMENT = "assistants/bot/judge-agreement"


def labelled(team, mock, judged, labels):
    """Runs a case for each verdict and labels it. A strict rubric agrees with the labels."""

    def answer(request):
        if request.body["model"] != "judge":
            return "Hello"
        text = json.dumps(request.body["messages"])
        verdicts = labels if "Is strict" in text else judged
        passes = verdicts[int(re.search(r"Item (\d+)", text)[1])]
        return json.dumps({"reason": "So it is.", "score": 0.8 if passes else 0.1})

    mock.answer(answer)
    team.assistant(judge={"model": "judge"}, evaluations=[FAIR])
    team.cases(*({"name": f"c{n}", "content": f"Item {n}"} for n in range(len(judged))))
    runs = sorted(team.all("runs", suite_run=team.suite()["id"]), key=lambda run: run["id"])
    for run, passes in zip(runs, labels, strict=True):
        outcome = "passed" if passes else "failed"
        team.ok("PUT", f"runs/{run['id']}/labels/fair", {"outcome": outcome, "note": "Seen."})
    return runs


@pytest.mark.skipif(not LLMBAR.exists(), reason="../shared/data/llmbar is absent")
def test_gpt_4_agrees_with_the_labels_of_llmbars_authors_as_recorded(team, mock):
    """The data is from princeton-nlp/LLMBar, by Zeng and others, under the MIT licence."""
    items = json.loads(LLMBAR.read_text())
    judged = [item["results"][0]["swap = False"]["winner"] == "1" for item in items]
    labelled(team, mock, judged, [item["label"] == 1 for item in items])
    found = team.read(AGREEMENT)
    assert (found["labelled"], found["agreement"], round(found["kappa"], 3)) == (100, 0.95, 0.898)
    assert found["warning"] is None


def test_a_lenient_judge_is_named_at_the_gate_until_a_better_rubric_is_adopted(team, mock):
    runs = labelled(team, mock, [True] * 3, [True, False, False])
    gate = team.read("assistants/bot/gate")
    assert (gate["state"], gate["lenient_judges"][0]["false_passes"]) == ("open", 2)
    assert "Too few" in team.read(AGREEMENT)["warning"]
    assert team.read(f"runs/{runs[1]['id']}/labels")["results"][0]["note"] == "Seen."

    free = team.ok("POST", "assistants/bot/judge-trials", {"check": "fair", "threshold": 0.9})
    assert (free["status"], free["after"]["false_failures"]) == ("finished", 1)
    calls = len(mock.requests)
    trial = team.ok("POST", "assistants/bot/judge-trials", {"check": "fair", "rubric": "Is strict"})
    for run in team.all("runs"):
        team.ended("runs", run)
    trial = team.read(f"judge-trials/{trial['id']}")
    assert (trial["before"]["false_passes"], trial["after"]["kappa"]) == (2, 1)
    assert len(mock.requests) == calls + 3
    assert team.ok("POST", f"judge-trials/{trial['id']}/adopt") == {"checks": 1}
    assert team.read("assistants/bot/gate")["lenient_judges"] == []

    for run in team.all("runs", suite_run=team.suite(regrade=True)["id"]):
        team.ok("PUT", f"runs/{run['id']}/labels/fair", {"outcome": run["status"]})
    found = team.read(AGREEMENT)
    assert (found["labelled"], found["agreement"], len(found["checks"])) == (3, 1, 2)


def test_retention_spares_a_labelled_run(team, mock):
    from operations.retention import expire_assistant
    from runs.models import Run

    kept, lost = labelled(team, mock, [True] * 2, [True] * 2)
    team.ok("DELETE", f"runs/{lost['id']}/labels/fair")
    team.suite()
    assistant = Run.everywhere.get(id=kept["id"]).assistant
    list(expire_assistant(assistant, timezone.now() + timedelta(days=1)))
    assert [bool(team.read(f"runs/{run['id']}")["turns"]) for run in (kept, lost)] == [True, False]


def test_the_pages_hide_the_judges_answer_until_a_label_is_given(team, mock):
    from django.test import Client

    run = labelled(team, mock, [True], [True])[0]
    team.ok("DELETE", f"runs/{run['id']}/labels/fair")
    browser = Client(headers={"host": "localhost"})
    browser.force_login(team.owner)

    def text(path, **form):
        send = browser.post if form else browser.get
        response = send(path, form, follow=True)
        assert response.status_code == 200
        return response.content.decode()

    before = text("/assistants/bot/tests/review")
    assert "Is fair." in before
    assert not re.search(r"So it is|judge said|score", before)
    after = text(f"/runs/{run['id']}/label", check="fair", outcome="failed", review="1")
    assert "you said failed, and the judge said passed" in after
    assert "Label as passed" in text(f"/runs/{run['id']}")
    assert "Too few labels" in text("/assistants/bot/tests/judges")
    key = team.read(AGREEMENT)["checks"][0]["key"]
    assert "Adopt the change" in text("/assistants/bot/tests/judges", check=key, threshold="0.9")


def test_the_command_labels_measures_and_tries(team, mock, cli):
    run = labelled(team, mock, [True], [True])[0]
    assert "judge said passed" in cli("judge", "label", run["id"], "fair", "failed").out
    assert "a false pass" in cli("judge", "agreement", "--assistant", "bot").out
    tried = cli("judge", "try", "fair", "--threshold", "0.9", "--assistant", "bot").out
    assert "Checks changed: 1" in cli("judge", "adopt", tried.split()[-1]).out
