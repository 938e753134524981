"""The Tests tab, a suite run's page and the Publish tab show each case's warnings."""

from tests.support.dashboard import words_of
from tests.support.mock import Say

HELLO = {"evaluations": [{"type": "contains", "value": "Hello"}]}
CUT_OFF = "A reply was cut off at the model's token limit."


def test_each_page_shows_a_warning_beside_its_case_and_counts_it(team, mock, visit):
    mock.answer(lambda r: Say("Hello", finish_reason="length" if r.said == "Long" else None))
    team.assistant()
    team.cases(HELLO | {"name": "sound"}, HELLO | {"name": "cut", "content": "Long"})
    suite, user = team.suite(), visit(team)

    for path in ("/assistants/bot/tests", f"/suite-runs/{suite['id']}"):
        page = user.html(path)
        sound, cut = map(words_of, page.xpath("//tr[@data-status]"))
        assert CUT_OFF in cut and CUT_OFF not in sound
        assert words_of(page.get_element_by_id("chip-warned")) == "With warnings 1"
        [only] = user.html(path, status="warned").xpath("//tr[@data-status]")
        assert CUT_OFF in words_of(only)

    page = user.html("/assistants/bot/publish")
    sound, cut = map(words_of, page.xpath("//li[@data-status]"))
    assert "Long" in cut and CUT_OFF in cut and CUT_OFF not in sound
    assert "2 of 2 passed 1 with warnings" in words_of(page)

    team.publish()
    rows = user.html("/assistants/bot/versions/1").xpath("//ul[@class='verdicts']/li")
    sound, cut = map(words_of, rows)
    assert CUT_OFF in cut and CUT_OFF not in sound
