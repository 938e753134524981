import pytest

from assistants.demo import stand_in

DEMO = "assistants/support"


@pytest.fixture
def demo(new_team):
    from testcases.demo import load_demo
    from workspaces.actors import Actor
    from workspaces.models import Member

    team = new_team()
    load_demo(Actor.member(Member.objects.of(team.workspace).get()))
    return team


def results(team, **body):
    suite = team.suite("support", **body)
    return {row["name"]: row for row in team.all(f"suite-runs/{suite['id']}/results")}


def test_one_demo_case_fails_and_one_line_of_the_prompt_fixes_it(demo):
    [(name, failed)] = [(n, row) for n, row in results(demo).items() if row["status"] != "passed"]
    assert (name, failed["status"]) == ("does not refund the shipping fee", "failed")
    assert "46.9, not 40" in failed["reason"]

    draft = demo.read(f"{DEMO}/draft")
    draft["prompt"] = draft["prompt"].replace("order's total", "order's item_price")
    demo.ok("PUT", f"{DEMO}/draft", draft)

    assert {row["status"] for row in results(demo).values()} == {"passed"}
    assert demo.publish("support")["number"] == 1


def test_the_stand_in_judges_only_its_own_rubric_and_can_fail_it(demo):
    def judged(name, rubric):
        return {"name": name, "content": "Hi", "evaluations": [{"type": "judge", "rubric": rubric}]}

    rows = results(demo, tests=[judged("own", stand_in.KNOWN_RUBRIC), judged("other", "Is kind.")])

    assert (rows["own"]["status"], rows["other"]["status"]) == ("failed", "errored")
    assert "cannot judge" in rows["other"]["reason"]
