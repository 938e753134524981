import pytest


@pytest.mark.parametrize(
    ("words", "option"),
    [
        (["test", "--model", "a", "--model=b"], "--model"),
        (["baseline", "update", "--assistant", "a", "--assistant", "b"], "--assistant"),
    ],
)
def test_an_option_given_twice_is_refused(cli, words, option):
    ran = cli(*words, code=2)
    assert f"'{option}' was given 2 times" in ran.err


def test_an_option_that_takes_several_values_may_be_repeated(cli, team):
    team.assistant()
    team.cases({"tags": ["a"]}, {"tags": ["b"]}, {})
    ran = cli("test", "--assistant", "bot", "--tag", "a", "--tag", "b", "--json")
    assert ran.json["counts"]["passed"] == 2
