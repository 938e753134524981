from tests.support.team import errors


def compared(team, after, before=None):
    return team.read(
        f"suite-runs/{after['id']}/compare", **{"with": before["id"]} if before else {}
    )


def test_regressions_come_first_and_other_changes_are_listed_apart(stage, team):
    team.ok("PATCH", "providers/main", {"prices": {"mock": {"input": "100", "output": "0"}}})
    team.assistant(prompt="old")
    cases = stage.add("renamed", "mended", "edited", "gone", "down", "broken")
    stage.script("old", mended="-")
    before = team.suite()
    assert "with" in errors(team.get(f"suite-runs/{before['id']}/compare"))
    team.ok("PATCH", "providers/main", {"prices": {"mock": {"input": "200", "output": "0"}}})
    team.assistant(prompt="new")
    team.ok("PATCH", f"test-cases/{cases['renamed']['id']}", {"name": "other"})
    team.ok("PATCH", f"test-cases/{cases['edited']['id']}", {"content": "Else"})
    team.ok("DELETE", f"test-cases/{cases['gone']['id']}")
    stage.add("added")
    stage.script("new", broken="-", down="!")
    after = team.suite()

    found = compared(team, after, before)

    assert [(case["name"], case["change"]) for case in found["cases"]] == [
        ("broken", "regressed"),
        ("down", "no_verdict"),
        ("mended", "improved"),
        ("added", "added"),
        ("edited", "edited"),
        ("gone", "removed"),
        ("other", "same"),
    ]
    broken = found["cases"][0]
    assert (broken["before"]["output"], broken["after"]["output"]) == ("right", "wrong")
    assert not broken["confirmed"]
    assert "-prompt: old\n+prompt: new" in found["spec_diff"]
    assert [float(found[side]["per_run"]["cost"]) for side in ("before", "after")] == [0.001, 0.002]
    assert compared(team, after) == found


def test_repeats_confirm_a_drop_even_of_a_case_that_failed_before(stage, team):
    team.assistant(prompt="old")
    stage.add("worse", "unlucky", repeats=8)
    stage.script("old", worse="-|+")
    team.suite()
    team.assistant(prompt="new")
    stage.script("new", worse="-", unlucky="-|+")

    found = compared(team, team.suite())

    assert [(case["name"], case["change"], case["confirmed"]) for case in found["cases"]] == [
        ("worse", "regressed", True),
        ("unlucky", "regressed", False),
    ]
    assert found["after"]["per_run"]["cost"] is None


def test_two_runs_stand_side_by_side_with_their_differences_marked(team, clerk):
    team.assistant(tools=[{"id": "lookup"}, {"id": "refund"}])
    case = team.case(stubs={"lookup": {}, "refund": {}}, expect={"tool:lookup": "called"})
    before = team.run(case)
    clerk.calls, clerk.reply = ["refund"], "It is gladly refunded."
    after = team.run(case)

    diff = team.read(f"runs/{after['id']}/diff", **{"with": before["id"]})

    assert not diff["same_path"]
    assert [(line["kind"], line["changed"]) for line in diff["lines"]] == [
        ("user", False),
        ("tool", True),
        ("tool", False),
        ("reply", True),
    ]
    assert diff["lines"][1]["after"] is None
    assert [piece["text"] for piece in diff["lines"][3]["after"] if piece["changed"]] == ["gladly "]
    assert [(check["before"], check["after"]) for check in diff["checks"]] == [("passed", "failed")]
