import pytest

from assistants.demo.stand_in_judge import KNOWN_RUBRIC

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

    rows = results(demo, tests=[judged("own", KNOWN_RUBRIC), judged("other", "Is kind.")])

    assert (rows["own"]["status"], rows["other"]["status"]) == ("failed", "errored")
    assert "cannot judge" in rows["other"]["reason"]


def test_rules_marks_the_demos_prompt_with_no_key(demo, cli):
    ran = cli("rules", "--assistant", "support", GREENROOM_API_KEY=demo.key)
    marked = [line.split(maxsplit=1) for line in ran.out.partition("\n\n")[0].split("\n")]
    assert [(word, rule) for word, rule in marked if word.startswith("un")] == [
        ("unchecked", "Be brief and friendly."),
        ("unexercised", "Refund only delivered orders, with issue_refund."),
        ("unexercised", "The amount of a refund is the order's total."),
    ]
    assert "Protected: 8 of 11 rules." in ran.out


def test_blame_finds_the_demos_breaking_edit_among_harmless_ones(demo, cli):
    draft = demo.read(f"{DEMO}/draft")
    draft["prompt"] = draft["prompt"].replace("order's total", "order's item_price")
    demo.ok("PUT", f"{DEMO}/draft", draft)
    results(demo)
    demo.publish("support")
    edited = draft["prompt"].replace("friendly", "warm").replace("voucher of 10", "voucher of 15")
    demo.ok("PUT", f"{DEMO}/draft", draft | {"prompt": f"{edited}Never talk about rivals.\n"})

    ran = cli("blame", "--assistant", "support", GREENROOM_API_KEY=demo.key)
    broken, part, before, after, *_ = ran.out.split("\n")
    assert (broken, part) == ("BROKEN sends a voucher that an operator approves", "  prompt:")
    assert ("voucher of 10" in before, "voucher of 15" in after) == (True, True)
    assert "Of 3 edits since version 1, the cause was found for 1 of 1 failing." in ran.out
