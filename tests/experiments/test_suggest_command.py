import pytest

from tests.support.mock import Raw
from tests.support.proposing import GIFTS, PROMPT, SHIPPING, shop


@pytest.fixture(autouse=True)
def assistant(team, mock):
    mock.answer(shop)
    team.assistant(prompt=PROMPT)


def test_proposals_are_shown_and_only_those_asked_for_are_stored(cli, team):
    ran = cli("suggest", "--assistant", "bot", "--rule", SHIPPING, "--rule", GIFTS)
    assert f'1. PROVED for the rule "{SHIPPING}"' in ran.out
    assert "2. FAILS NOW" in ran.out
    assert team.all("assistants/bot/test-cases") == []
    earlier = ("suggest", "--experiment", team.all("assistants/bot/experiments")[0]["id"])
    assert "has 2 proposals" in cli(*earlier, "--accept", 3, code=2).err
    assert cli(*earlier, "--accept", "proved").out.count("(accepted)") == 1
    cli(*earlier, "--accept", 2)
    stored = team.all("assistants/bot/test-cases")
    assert [(case["name"], case["tags"]) for case in stored] == [
        ("shipping", ["model-written"]),
        ("gifts", ["model-written"]),
    ]


def test_a_first_suite_is_written_to_a_file_that_a_suite_can_include(cli, team):
    team.case(name="stored")
    cli.suite(prompt=PROMPT)
    cli("suggest", "--count", 2, "--output", "proposed.yaml")
    assert "exists" in cli("suggest", "--output", "proposed.yaml", code=2).err
    cli.write("greenroom.yaml", cli.read("greenroom.yaml").replace("[]", "[{file: proposed.yaml}]"))
    assert cli("test", "--json").json["counts"]["passed"] == 2


def test_it_gives_no_verdict_if_the_model_writes_no_valid_case(cli, mock):
    mock.answer("Sorry.")
    ran = cli("suggest", "--assistant", "bot", "--count", 1, code=3)
    assert "not one JSON object" in ran.err


def test_it_gives_no_verdict_if_a_proposal_could_not_be_tried(cli, mock):
    def answer(request):
        system = request.body["messages"][0]["content"]
        is_without_it = "You write one test" not in system and SHIPPING not in system
        return Raw(400) if is_without_it else shop(request)

    mock.answer(answer)
    ran = cli("suggest", "--assistant", "bot", "--rule", SHIPPING, code=3)
    assert "UNPROVED" in ran.out
    assert "It answered 400" in ran.err
