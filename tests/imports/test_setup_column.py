import pytest

from tests.support.imports import exported, imported, stored


@pytest.mark.parametrize("setup", [{"orders": {"17": "pending"}}, "17", False])
def test_a_setup_survives_a_csv_export_even_beside_a_variable_of_that_name(team, setup):
    for slug in ("bot", "copy"):
        team.assistant(slug, variables={"setup": "Knock knock"})
    team.case(setup=setup, variables={"setup": "Why?"})

    imported(team, "cases.csv", exported(team, "csv"), slug="copy")

    (case,) = team.all("assistants/copy/test-cases")
    assert (case["setup"], case["variables"]) == (setup, {"setup": "Why?"})
    assert stored(team, "copy") == stored(team)


def test_a_column_named_setup_is_the_prompts_variable_if_it_has_one(team):
    team.assistant("jokes", variables={"setup": "Knock knock"})
    team.assistant("shop")

    for slug in ("jokes", "shop"):
        imported(team, "cases.csv", 'question,setup\nHi,"{""a"": 1}"\n', slug=slug)

    (joke,), (order,) = (team.all(f"assistants/{slug}/test-cases") for slug in ("jokes", "shop"))
    assert (joke["variables"], joke.get("setup")) == ({"setup": '{"a": 1}'}, None)
    assert order["setup"] == {"a": 1}
