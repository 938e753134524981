"""Each test here sets a trap in which an experiment could report something that is not so."""

from runs.models import SuiteRun
from tests.experiments.test_experiments import contains, experiment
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
