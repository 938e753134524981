"""Runs from suite files show in the history of the stored case of the same name."""

from tests.support.team import SPEC


def run_file(team, *names):
    wrong = [{"type": "equals", "value": "never said"}]
    tests = [{"name": name, "content": "Hi", "evaluations": wrong} for name in names]
    return team.suite(spec=SPEC | {"prompt": "From a file."}, tests=tests)


def test_a_files_run_is_marked_in_the_history_and_leaves_the_status_alone(team, mock, visit):
    mock.answer("OK")
    team.assistant()
    case = team.case(name="greets")
    team.suite()
    run_file(team, "greets", "other")
    owner = visit(team)

    ticks = owner.html("/assistants/bot/tests").xpath("//span[@class='ticks']/a/@title")
    rows = owner.html("/runs", history_of=case["id"]).xpath("//tr[@id]/td[@class='what']")

    assert ticks == ["passed", "failed, from a suite file"]
    assert ["Suite file" in row.text_content() for row in rows] == [True, False]
    assert len(owner.html("/runs", name="other").xpath("//tbody/tr[@id]")) == 1
    assert team.read(f"test-cases/{case['id']}")["last_run_status"] == "passed"
    assert team.read("assistants/bot/gate")["state"] == "open"


def test_the_api_finds_runs_by_name_within_the_workspace(team, mock, outsider):
    def found(caller, query):
        return [(run["name"], run["inline"]) for run in caller.read(f"runs?{query}")["results"]]

    mock.answer("OK")
    team.assistant()
    case = team.case(name="greets")
    run_file(team, "greets", "other")
    assert "not run yet" in team.read("assistants/bot/gate")["reason"]
    team.suite()

    for query in ("name=greets", f"history_of={case['id']}"):
        assert found(team, query) == [("greets", False), ("greets", True)]
        assert found(outsider, query) == []
    assert found(team, f"test_case={case['id']}") == [("greets", False)]
