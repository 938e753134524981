"""Each test here sets a trap in which an experiment could report something that is not so."""

from itertools import cycle

from engine.experiments.causes import confirm
from engine.experiments.plans import Changes, Observation
from runs.models import SuiteRun
from tests.experiments.test_experiments import contains, experiment
from tests.support.mock import Raw
from tests.support.team import errors

START = "assistants/bot/experiments"


def test_a_matrix_does_not_label_one_agent_with_several_models(team, mock):
    team.assistant()
    team.case()
    variants = [{"name": model, "spec": {"model": model}} for model in "ab"]
    body = {"kind": "matrix", "spec": {"agent": {"url": mock.url}}, "variants": variants}
    assert list(errors(team.post(START, json=body))) == ["variants.0.spec.model"]


def test_a_refused_matrix_leaves_no_variant_running(team):
    team.assistant()
    team.case()
    lost = {"knowledge": [{"title": "Lost", "text": "", "file_uri": "upload://" + "0" * 64}]}
    body = {"kind": "matrix", "variants": [{"name": "a"}, {"name": "b", "spec": lost}]}
    [field] = errors(team.post(START, json=body))
    assert field.startswith("variants.1.")
    assert team.all("assistants/bot/suite-runs") == []


def test_blame_does_not_count_the_code_that_measures_as_an_edit(team, mock):
    mock.answer("Hello")
    team.assistant()
    team.case(evaluations=contains("Hello"))
    team.suite()
    team.publish()
    team.assistant(checks_revision="b", sandbox={"attached": True, "revision": "b"})
    assert "no edit to blame" in team.post(START, json={"kind": "blame"}).text


def test_a_variant_that_equals_the_draft_neither_opens_nor_closes_the_gate(team, mock):
    own = {"provider": "main", "model": "mock"}
    team.assistant(judge=own, simulator=own)
    team.case(evaluations=contains("Hello"))
    for reply, opposite in (("Hello", "Bye"), ("Bye", "Hello")):
        mock.answer(opposite)
        team.suite()
        before = team.read("assistants/bot/gate"), team.all("assistants/bot/test-cases")
        mock.answer(reply)
        [variant] = experiment(team, "matrix", variants=[{"name": "same"}])["result"]["variants"]
        played = SuiteRun.objects.find(team.workspace, id=variant["suite_run"])
        assert played.spec_hash == team.read("assistants/bot")["draft_hash"]
        assert (team.read("assistants/bot/gate"), team.all("assistants/bot/test-cases")) == before


def test_a_variant_does_not_win_by_erroring_on_the_hard_case(team, mock, visit):
    def answer(request):
        is_lost = request.body["model"] == "b" and "Hard" in str(request.body)
        return Raw(400) if is_lost else "Hello"

    mock.answer(answer)
    team.assistant()
    team.case(name="easy", evaluations=contains("Hello"))
    team.case(name="hard", content="Hard", evaluations=contains("Bye"))
    ended = experiment(team, "matrix", variants=[{"name": m, "spec": {"model": m}} for m in "ab"])
    assert [variant["pass_rate"] for variant in ended["result"]["variants"]] == [1, 1]
    assert "only the 1 of 2 cases" in visit(team).text(f"/experiments/{ended['id']}")


def test_adopting_a_variant_loses_no_later_edit(team, mock):
    mock.answer("Hello")
    team.assistant()
    team.case()
    specs = {"a": {"model": "a"}, "b": {"model": "b"}, "short": {"prompt": "Short."}}
    ended = experiment(team, "matrix", variants=[{"name": n, "spec": s} for n, s in specs.items()])
    adopt = f"experiments/{ended['id']}/adopt"
    team.assistant(prompt="A later edit.")
    assert team.post(adopt, json={"variant": "short"}).status_code == 409
    for name in "ab":
        team.ok("POST", adopt, {"variant": name})
    draft = team.read("assistants/bot/draft")
    assert (draft["model"], draft["prompt"]) == ("b", "A later edit.")


def test_a_drop_that_the_case_allows_is_not_confirmed():
    def is_confirmed(min_pass_rate):
        plan = confirm(0, Changes(), Changes([0]), min_pass_rate=min_pass_rate)
        broken, plays = cycle(["failed", "failed", "passed"]), next(plan)
        try:
            while True:
                seen = [Observation(next(broken) if p.changes else "passed") for p in plays]
                plays = plan.send(seen)
        except StopIteration as end:
            return end.value.is_confirmed

    assert (is_confirmed(1), is_confirmed(0.2)) == (True, False)
