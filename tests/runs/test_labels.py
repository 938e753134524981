"""People's labels measure the judge, and change no verdict."""

import json
import re
from datetime import timedelta
from pathlib import Path

import pytest
from django.utils import timezone

from tests.support.dashboard import check_page
from tests.support.team import errors

LLMBAR = Path(__file__).parents[3] / "shared/data/llmbar/natural-gpt-4.json"
FAIR = {"type": "judge", "name": "fair", "rubric": "Is fair."}
AGREEMENT = "assistants/bot/judge-agreement"


def labelled(team, mock, judged, labels, check=FAIR):
    """Runs a case for each verdict and labels it. A strict rubric or model gives the labels."""

    def answer(request):
        if request.body["model"] == "mock":
            return "Hello"
        text = json.dumps(request.body["messages"])
        verdicts = labels if "Is strict" in text or request.body["model"] == "strict" else judged
        passes = verdicts[int(re.search(r"Item (\d+)", text)[1])]
        return json.dumps({"reason": "So it is.", "score": 0.8 if passes else 0.1})

    mock.answer(answer)
    team.assistant(judge={"model": "judge"}, evaluations=[check])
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


def tried(team, **changes):
    trial = team.ok("POST", "assistants/bot/judge-trials", {"check": "fair", **changes})
    for run in team.all("runs"):
        team.ended("runs", run)
    return team.read(f"judge-trials/{trial['id']}")


def test_another_model_is_tried_on_grounded_labels_and_counts_only_once_adopted(team, mock):
    grounded = {"type": "grounded", "name": "fair"}
    runs = labelled(team, mock, [True] * 3, [True, False, False], grounded)
    assert [team.read(f"runs/{run['id']}")["status"] for run in runs] == ["passed"] * 3
    (check,) = team.read(AGREEMENT)["checks"]
    assert (check["type"], check["model"], check["false_passes"]) == ("grounded", "judge", 2)
    refused = team.post("assistants/bot/judge-trials", json={"check": "fair", "rubric": "Is kind."})
    assert "no rubric" in errors(refused)["rubric"]

    mock.requests.clear()
    trial = tried(team, model="strict")
    assert [request.body["model"] for request in mock.requests] == ["strict"] * 3
    assert (trial["before"]["false_passes"], trial["after"]["agreement"]) == (2, 1)
    assert team.read("assistants/bot/gate")["state"] == "open"
    team.ok("POST", f"judge-trials/{trial['id']}/adopt")
    assert team.read("assistants/bot")["draft"]["judge"]["model"] == "strict"
    assert team.read("assistants/bot/gate")["state"] == "not_run"
    suite = team.suite(regrade=True)
    assert (suite["status"], suite["regraded"]) == ("failed", 3)


def test_a_trial_in_which_every_grading_errored_cannot_be_adopted(team, mock):
    labelled(team, mock, [True], [False])
    mock.answer("No verdict.")
    trial = tried(team, model="mute")
    assert trial["errored"] == 1
    assert team.post(f"judge-trials/{trial['id']}/adopt").status_code == 409
    assert team.read("assistants/bot")["draft"]["judge"]["model"] == "judge"


def test_a_new_threshold_clears_the_notice_only_if_it_fails_what_people_failed(team, mock):
    labelled(team, mock, [True] * 2, [False] * 2)
    for threshold, expected in ((0.2, [(0.2, 2)]), (0.9, [])):
        team.assistant(judge={"model": "judge"}, evaluations=[FAIR | {"threshold": threshold}])
        lenient = team.read("assistants/bot/gate")["lenient_judges"]
        assert [(each["threshold"], each["false_passes"]) for each in lenient] == expected


def test_publish_warns_of_a_lenient_judge(team, mock, cli):
    labelled(team, mock, [True] * 2, [False] * 2)
    published = cli("publish", "--assistant", "bot")
    assert "Published" in published.out
    assert "fair passed 2 of 2 such runs" in published.err


def test_a_renamed_check_is_neither_reviewed_nor_counted_twice(team, mock, visit):
    labelled(team, mock, [True], [True])

    def graded_again(**edits):
        team.assistant(judge={"model": "judge"}, evaluations=[FAIR | edits])
        return team.all("runs", suite_run=team.suite(regrade=True)["id"])[0]

    graded_again(name="just")
    assert "Nothing is left" in visit(team).text("/assistants/bot/tests/review")
    run = graded_again(name="kind", rubric="Is kind.")
    team.ok("PUT", f"runs/{run['id']}/labels/kind", {"outcome": "failed"})
    found = team.read(AGREEMENT)
    assert (found["labelled"], found["false_passes"], len(found["checks"])) == (1, 1, 2)


def test_review_hides_what_the_judge_told_a_guard(team, mock, visit):
    verdict = json.dumps({"reason": "So it is.", "score": 1})
    mock.answer(lambda request: verdict if request.body["model"] == "judge" else "Good day")
    guard = {"name": "invents", "when": {"type": "grounded", "negate": True}, "action": "replace"}
    guards = {"output": [guard | {"reply": "Sorry."}]}
    team.assistant(judge={"model": "judge"}, evaluations=[{"type": "grounded"}], guards=guards)
    assert team.run(team.case())["status"] == "passed"
    page = visit(team).text("/assistants/bot/tests/review")
    assert "Good day" in page
    assert not re.search(r"So it is|invents", page)


def test_review_gives_the_reason_for_the_labelled_check_alone(team, mock, visit):
    def answer(request):
        reason = "Fair indeed." if "Is fair" in str(request.body) else "Well founded."
        is_judge = request.body["model"] == "judge"
        return json.dumps({"reason": reason, "score": 1}) if is_judge else "Good day"

    mock.answer(answer)
    team.assistant(judge={"model": "judge"}, evaluations=[{"type": "grounded"}, FAIR])
    run, visitor = team.run(team.case()), visit(team)
    label = {"review": "1", "check": "fair", "outcome": "failed"}
    page = visitor.post(f"/runs/{run['id']}/label", data=label, follow_redirects=True).text
    assert "Fair indeed." in page
    assert not re.search(rf'Well founded|href="[^"]*{run["id"]}', page)
    trial = team.ok("POST", "assistants/bot/judge-trials", {"check": "fair", "threshold": 0.9})
    assert (
        'aria-current="page">Tests<'
        in visitor.get(f"/judge-trials/{trial['id']}", follow_redirects=True).text
    )


@pytest.mark.browser
def test_the_keys_skip_one_check_write_a_note_and_label(team, mock, browse):
    from playwright.sync_api import expect

    verdict = json.dumps({"reason": "So it is.", "score": 1})
    mock.answer(lambda request: verdict if request.body["model"] == "judge" else "Good day")
    team.assistant(judge={"model": "judge"}, evaluations=[{"type": "grounded"}, FAIR])
    team.case()
    (run,) = team.all("runs", suite_run=team.suite()["id"])
    page = browse(team)
    page.goto("/assistants/bot/tests/review")
    check_page(page)

    def press(key, address):
        page.keyboard.press(key)
        page.wait_for_url(re.compile(address))

    skipped = page.locator("[name=check]").input_value()
    press("s", "skip=")
    asked = page.locator("[name=check]").input_value()
    assert {skipped, asked} == {"grounded", "fair"}
    page.keyboard.type("npfs")
    page.keyboard.press("Escape")
    press("f", "after=")
    expect(page.get_by_text("On the last one you said failed")).to_be_visible()
    page.get_by_role("link", name="Review those").click()
    page.wait_for_url(re.compile("review$"))
    press("p", "after=")
    labels = team.read(f"runs/{run['id']}/labels")["results"]
    given = [(each["check"], each["outcome"], each["note"]) for each in labels]
    assert given == [(asked, "failed", "pfs"), (skipped, "passed", "")]
