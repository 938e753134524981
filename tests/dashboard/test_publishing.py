import pytest

from tests.support.dashboard import parsed, words_of
from tests.support.forms import Form
from tests.support.mock import Say
from tests.support.processes import eventually

CARD = "/assistants/bot/publish"
VERSIONS = "/assistants/bot/versions"
SAYS_YES = {"evaluations": [{"type": "contains", "value": "<b>Yes</b>"}]}


@pytest.fixture
def editor(visit, team):
    team.assistant()
    return visit(team, "editor")


def opened(visitor, team):
    """The card once it has started what it starts by itself, and that has ended."""
    for url in visitor.html(CARD).xpath("//*[@hx-trigger='load']/@hx-post"):
        assert visitor.post(url).status_code == 200
    eventually(lambda: team.read("assistants/bot/gate")["state"] != "running")
    return Form(visitor, CARD)


def rows(card):
    return [words_of(row) for row in card.page.xpath("//ul[@class='verdicts']/li")]


def shut_because(page):
    """The reason beneath the button, if that is disabled."""
    return "".join(map(words_of, page.xpath("//button[@id='publish'][@disabled]/../p")))


def test_the_card_runs_what_is_missing_once_and_names_cases_by_their_first_message(
    editor, team, mock
):
    scenario = {"name": "Only a scenario", "simulated_scenario": "Hi.", "max_conversation_turns": 1}
    team.cases({"content": "Hi <i>there"}, scenario, {"content": "Hi <i>there", **SAYS_YES})
    first = editor.html(CARD)
    assert "3 cases not run yet" in shut_because(first) and "real, paid calls" in words_of(first)
    assert not mock.requests
    card, calls = opened(editor, team), len(mock.requests)
    failed, *passed = rows(card)
    assert failed.startswith("Failed Hi <i>there (2) Conversation")
    assert [row.partition(" Conversation")[0] for row in passed] == [
        "Passed Hi <i>there (1)",
        "Passed Only a scenario",
    ]
    assert "Exact expectation type: contains value: <b>Yes</b> Edit the case" in failed
    assert "1 case failed" in shut_because(card.page)
    for link in card.page.xpath("//ul[@class='verdicts']//a/@href"):
        assert editor.get(link).status_code == 200
    assert "Not published. 1 case failed" in opened(editor, team).refused().text
    assert len(mock.requests) == calls and team.all("assistants/bot/versions") == []


def test_a_failed_expectation_is_told_in_words_and_as_written(editor, team, mock):
    team.assistant(tools=[{"id": "refund"}])
    mock.answer(Say(tool_calls=[("refund", {"amount": 400})]), "Done.")
    team.case(expect={"tool:refund": {"amount": 40}})
    [row] = rows(opened(editor, team))
    assert "Required In the run, refund is called with {amount: 40}. What happened" in row
    assert "400" in row and "Exact expectation tool:refund: {amount: 40}" in row


def test_notices_are_shown_and_stay_with_the_version(editor, team, mock):
    lookup = {"id": "lookup", "url": mock.origin, "effects": "read", "case_runs": "live"}
    team.assistant(tools=[lookup])
    _, archived = team.cases(SAYS_YES, {"content": "Other", **SAYS_YES})
    card = opened(editor, team)
    team.ok("POST", f"test-cases/{archived['id']}/archive")
    mock.answer("<b>Yes</b>")
    editor.post(card.page.xpath("//*[@id='run-again']/@hx-post")[0], data={"again": "1"})
    card = opened(editor, team)
    assert not shut_because(card.page)
    version = editor.text(card.saved({"note": "<u>First</u>"}))
    for text in (card.text, version):
        assert "for real: lookup." in text and "“case 1” was archived" in text
        assert "only after failing on this same draft: “case 0”" in text
    assert "<u>First</u>" in version and "admitted it Passed case 0" in version
    assert "nothing to publish" in shut_because(editor.html(CARD))


def test_a_draft_that_changed_under_the_card_is_neither_run_nor_published(editor, team, mock):
    case = team.case()
    card = Form(editor, CARD)
    team.assistant(prompt="Unseen.")
    update = parsed(editor.post(card.page.xpath("//*[@hx-trigger='load']/@hx-post")[0]))
    assert "has since been changed" in shut_because(update) and team.all("runs") == []
    team.run(case)
    again = card.refused({"note": "Kept"})
    assert "Read the change again" in again.text and "Unseen." in again.text
    assert team.all("assistants/bot/versions") == []
    again.saved()
    assert team.read("assistants/bot/versions/1")["note"] == "Kept"


def test_without_regressions_a_new_failure_and_a_model_gone_bad_both_shut_the_gate(
    editor, team, mock
):
    mock.answer("<b>Yes</b>")
    team.cases({"content": "Old", **SAYS_YES}, {"content": "New", **SAYS_YES})
    opened(editor, team).saved()
    team.ok("PATCH", "assistants/bot", {"gate_policy": "no_regressions"})
    mock.answer(
        lambda request: (
            "No" if request.said == "Old" or "Worse" in str(request.body) else "<b>Yes</b>"
        )
    )
    team.assistant(prompt="Worse.")
    card = opened(editor, team)
    assert [row.partition(" Conversation")[0] for row in rows(card)] == [
        "Regressed New",
        "Undecided Old",
    ]
    assert "1 case regressed" in shut_because(card.page)
    assert "now fails on both sides" in rows(card)[1]
    mock.answer("<b>Yes</b>")
    team.assistant(prompt="No different.")
    assert opened(editor, team).saved().endswith("/versions/2")


def test_any_two_versions_are_compared_and_one_is_restored(editor, team):
    for prompt in ("One", "Two", "<b>Three"):
        team.assistant(prompt=prompt, knowledge=[{"title": "FAQ", "text": f"Same\n{prompt[0]}"}])
        team.publish()
    draft = team.assistant(prompt="<b>Three\n")

    def diff(**sides):
        page = editor.html(f"{VERSIONS}/compare", **sides)
        return [f"{line.tag} {line.text}" for line in page.xpath("//ins | //del")]

    assert diff(**{"from": 1, "to": 3}) == ["del One", "ins <b>Three", "del O", "ins <"]
    assert diff() == ["del '<b>Three'", r"ins '<b>Three\n'", "del Same", "del <"]
    assert editor.get(f"{VERSIONS}/compare?from=9").status_code == 400

    editor.post(f"{VERSIONS}/1/restore")
    assert team.read("assistants/bot") == draft | {"published_version": 1}
    assert editor.post(f"{VERSIONS}/2/copy", data={"based_on": "older"}).status_code == 409
    editor.post(f"{VERSIONS}/2/copy", data={"based_on": draft["draft_hash"]})
    assert team.read("assistants/bot/draft")["prompt"] == "Two"


def test_the_words_that_changed_in_a_long_line_are_marked(editor, team):
    line = "If a customer asks for a refund, <b>look</b> the order up, and pay {} of it back."
    team.assistant(prompt=line.format("all"))
    team.publish()
    team.assistant(prompt=line.format("<i>half"))
    page = editor.html(CARD)
    assert [words_of(mark) for mark in page.xpath("//mark")] == ["all", "<i>half"]
    assert page.xpath("string(//ins)") == line.format("<i>half")
