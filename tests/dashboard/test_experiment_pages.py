"""The model here obeys exactly the sentences that its prompt holds."""

import re
import threading

import pytest
from playwright.sync_api import expect

from tests.experiments.test_experiments import (
    FORMAT,
    NO_POEMS,
    POLITE,
    PROMPT,
    RETURNS,
    SHIPPING,
    experiment,
    team,  # noqa: F401
)
from tests.support.dashboard import check_page, home, parsed, words_of
from tests.support.processes import eventually

# ruff: noqa: F811
BROKEN = PROMPT.replace("30 days", "a while") + "- Smile.\n"
TERSE = [{"name": "draft"}, {"name": "terse", "spec": {"model": "terse"}}]


def regress(team):
    team.suite()
    team.publish()
    team.assistant(prompt=BROKEN)


def cells(page, rows):
    return [[words_of(cell) for cell in row] for row in page.xpath(rows)]


def test_the_prompt_is_marked_line_by_line_with_its_evidence(team, visit):
    ended, viewer = experiment(team, "rules"), visit(team, "viewer")
    page = viewer.html(f"/experiments/{ended['id']}")
    rows = cells(page, "//*[@id='prompt-lines']/tr")
    assert [row[:3] for row in rows] == [
        ["1", "", "# Shop"],
        ["2", "Protected", FORMAT],
        ["", "Protected", RETURNS],
        ["3", "Protected", f"- {SHIPPING}"],
        ["4", "Unchecked", f"- {POLITE}"],
        ["5", "Unexercised", f"- {NO_POEMS}"],
    ]
    assert rows[2][3].startswith("Fails without it: returns")
    assert "Go away" in viewer.text(page.xpath("//*[@data-outcome='unchecked']//a/@href")[0])
    only = viewer.html(f"/experiments/{ended['id']}", outcome="unexercised")
    assert cells(only, "//*[@id='prompt-lines']/tr") == rows[-1:]
    assert "3 protected, 1 unchecked, 1 unexercised" in viewer.text("/assistants/bot/experiments")


def test_the_form_estimates_and_caps_and_the_page_says_that_it_was_cut_short(team, visit):
    owner, address = visit(team), f"{home(team)}/assistants/bot/experiments"
    assert "No experiments yet" in owner.text(address)
    typed = {"kind": "rules", "max_runs": "8"}
    assert "at most 8 runs" in owner.post(f"{address}/estimate", data=typed).text
    refused = owner.post(f"{address}/new", data=typed | {"max_runs": "many"})
    assert parsed(refused).xpath("//*[@name='max_runs'][@aria-invalid='true']/@value") == ["many"]
    assert "published" in owner.post(f"{address}/estimate", data={"kind": "blame"}).text
    assert team.all("assistants/bot/experiments") == []

    page = owner.post(f"{address}/new", data=typed).headers["Location"]
    team.ended("experiments", *team.all("assistants/bot/experiments"))
    assert "Cut short" in (text := owner.text(page))
    assert "within 8 runs. This is what it had found by then." in text


def test_a_running_experiment_shows_its_progress_and_can_be_cancelled(team, mock, visit):
    released, owner = threading.Event(), visit(team)
    mock.answer(lambda _: released.wait(60) and "Late")
    started = team.ok("POST", "assistants/bot/experiments", {"kind": "matrix", "variants": TERSE})
    eventually(lambda: mock.requests)
    page = owner.html(address := f"/experiments/{started['id']}")
    assert "0 of 4 runs" in words_of(page)
    owner.post(*page.xpath("//*[@id='now']//@hx-post"))
    released.set()
    assert "It was cancelled." in (text := owner.text(address))
    assert "No verdict" in text


def test_the_matrix_has_a_cell_for_each_case_and_variant_and_states_what_is_not_luck(team, visit):
    ended, viewer = experiment(team, "matrix", variants=TERSE, repeats=8), visit(team, "viewer")
    page = viewer.html(f"/experiments/{ended['id']}")
    returns, shipping = cells(page, "//*[@id='matrix-rows']/tr")
    assert shipping == ["shipping", "Passed 8 of 8", "Passed 8 of 8"]
    assert returns[2].startswith("Failed 0 of 8")
    differing = viewer.html(f"/experiments/{ended['id']}", differing="1")
    assert cells(differing, "//*[@id='matrix-rows']/tr") == [returns]
    assert "draft passes more often than terse" in (text := words_of(page))
    assert "50% 28% to 72%" in text
    assert "Make this the draft" not in text
    higher, lower = map(int, page.xpath("//*[@class='point']/circle/@cy"))
    assert higher < lower


def test_variants_are_labelled_and_stay_out_of_the_trend_and_of_compare(team, visit):
    first, owner = team.suite(), visit(team)
    charts = "//*[contains(@class, 'bars')]/a/@href"
    before = owner.html("/assistants/bot/tests").xpath(charts)
    variant = experiment(team, "matrix", variants=TERSE)["result"]["variants"][1]["suite_run"]
    assert owner.html("/assistants/bot/tests").xpath(charts) == before != []
    second = team.suite()
    assert team.read(f"suite-runs/{second['id']}/compare")["before"]["id"] == first["id"]
    assert len(team.all("assistants/bot/suite-runs")) == 2

    run = team.all("runs", suite_run=variant)[0]
    for address in ("/assistants/bot/suite-runs", f"/suite-runs/{variant}", f"/runs/{run['id']}"):
        assert "Variant" in (text := owner.text(address))
        assert "From a file" not in text
    assert (text := owner.text("/runs")).count("Variant") == 4
    assert "Extra run" not in text


def test_the_plot_uses_tokens_where_a_cost_is_unknown_and_keeps_labels_apart():
    from dashboard.experiments.plot import Measured, plot_of

    priced, twin = (Measured(name, 1, (0.8, 1), 4000, 10) for name in "ab")
    by_cost = plot_of([priced, twin, Measured("errored", None, None, 0, 0)])
    assert (by_cost.measure, by_cost.left_out) == ("Cost", ["errored"])
    assert len({point.x for point in by_cost.points}) == 1
    assert len({point.label_y for point in by_cost.points}) == 2
    assert plot_of([priced, Measured("unpriced", 1, (0.8, 1), None, 20)]).measure == "Tokens"
    assert plot_of([Measured("agent", 1, (0.8, 1), None, None)]) is None


def test_a_suite_run_blames_the_spec_that_it_played_and_not_a_later_draft(team, visit):
    regress(team)
    suite, owner = team.suite(against="published"), visit(team)
    team.assistant(prompt=PROMPT)
    address = f"{home(team)}/suite-runs/{suite['id']}/blame"
    assert address in owner.html(f"/suite-runs/{suite['id']}").xpath("//@hx-get")
    assert "broke 1 case" in owner.text(address)
    assert "Find the edit" not in visit(team, "viewer").get(address).text
    owner.post(address).raise_for_status()
    team.ended("experiments", *team.all("assistants/bot/experiments"))
    assert "This edit breaks 1 case" in (text := owner.text(address))
    assert "Not in the present draft" in text
    assert "Find the edit" not in text


@pytest.mark.browser
def test_a_regression_on_the_publish_tab_leads_to_its_undone_edit(team, browse):
    regress(team)
    page = browse(team)
    page.goto("/assistants/bot/publish")
    page.get_by_role("button", name="Find the edit").click()
    expect(page.locator("#blame ins")).to_have_text("Returns take a while.", timeout=90_000)
    expect(page.locator("#blame progress")).to_have_count(0)
    check_page(page)
    page.get_by_role("button", name="Undo this edit").click()
    expect(page.get_by_text("2 of 2 passed")).to_be_visible()
    assert team.read("assistants/bot/draft")["prompt"] == f"{PROMPT}- Smile.\n"


@pytest.mark.browser
def test_a_matrix_is_set_up_in_a_form_and_any_variant_becomes_the_draft(team, browse):
    page, draft = browse(team), team.read("assistants/bot/draft")
    page.goto("/assistants/bot/experiments")
    page.get_by_role("link", name="Set up matrix").click()
    expect(page.locator("#estimate")).to_contain_text("2 cases, 4 runs")
    page.get_by_role("button", name="Start").click()
    expect(page.get_by_text("This variant is the same as “Draft”")).to_be_visible()
    page.get_by_label("Model").last.fill("terse")
    page.get_by_role("button", name="Add variant").click()
    page.get_by_label("Prompt").last.fill(BROKEN)
    expect(page.locator("#estimate")).to_contain_text("2 cases, 6 runs")
    check_page(page)
    page.get_by_role("button", name="Start").click()
    for name, change in (("terse", {"model": "terse"}), ("Variant 3", {"prompt": BROKEN})):
        page.get_by_role("button", name=re.compile(f"Make this the draft.*{name}")).click()
        expect(page.get_by_text(f"The draft has the settings of “{name}”")).to_be_visible()
        assert team.read("assistants/bot/draft") == draft | change
    check_page(page)
