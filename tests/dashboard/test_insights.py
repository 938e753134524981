"""Comparisons, flaky cases, baselines and coverage, as pages."""

import pytest

from tests.support.dashboard import check_page, parsed, words_of
from tests.support.mock import Say

TESTS = "/assistants/bot/tests"
MARKUP = "<img src=x onerror=alert(1)>"
TOOLS = [{"id": name, "description": "Does it."} for name in ("lookup", "refund")]


def wants(value, **case):
    return {"content": "Hi", "evaluations": [{"type": "contains", "value": value}], **case}


def two_suite_runs(team, mock):
    team.assistant(prompt="Be kind.")
    mock.answer("We will gladly help")
    steady = wants("help", name="steady")
    before = team.suite(tests=[steady, wants("gladly", name=MARKUP), wants("We", name="moved")])
    team.assistant(prompt=f"Be curt. {MARKUP}")
    mock.answer(f"We will {MARKUP} help")
    later = [wants("gladly", name=MARKUP), wants("will", name="moved"), wants("W", name="fresh")]
    return before, team.suite(tests=[steady, *later])


def test_a_comparison_has_the_change_on_top_and_regressions_first(team, outsider, mock, visit):
    before, after = two_suite_runs(team, mock)
    viewer = visit(team, "viewer")
    page = viewer.html(f"/suite-runs/{after['id']}/compare")
    assert not page.xpath("//*[@onerror]")
    assert page.xpath("//ins/text()") == [f"Be curt. {MARKUP}"]
    groups = {
        g.get("data-change"): g.xpath(".//summary/b/text()")
        for g in page.xpath("//*[@data-change]")
    }
    assert list(groups.items()) == [
        ("regressed", [MARKUP]),
        ("added", ["fresh"]),
        ("edited", ["moved"]),
        ("same", ["steady"]),
    ]
    assert "Tokens per run 15 → 15" in words_of(page)
    assert "May be luck" in words_of(page)

    sides = parsed(viewer.get(page.xpath("//details[@open]//@hx-get")[0])).find_class("sides")[0]
    assert (sides.xpath(".//del/text()"), sides.xpath(".//ins/text()")) == (
        ["gladly "],
        [f"{MARKUP} "],
    )
    swapped = viewer.html(
        f"/suite-runs/{before['id']}/compare", **{"with": after["id"], "change": "improved"}
    )
    assert swapped.xpath("//@data-change") == ["improved"]

    outsider.assistant(agent={"attached": True, "revision": "a"})
    theirs = outsider.start_suite(tests=[wants("x", name="x")])
    assert viewer.get(f"/suite-runs/{after['id']}/compare?with={theirs['id']}").status_code == 404
    assert "nothing to compare with" in visit(outsider).text(f"/suite-runs/{theirs['id']}/compare")


def test_any_two_runs_are_diffed_by_a_pasted_link(team, mock, visit):
    mock.answer("One", "Two")
    first, second = team.play()["id"], team.play()["id"]
    viewer, path = visit(team, "viewer"), f"/runs/{second}/diff"
    assert viewer.html(path).xpath("//td/a/@href") == [f"?with={first}"]
    assert "Reply One Two" in viewer.text(path, **{"with": f" https://example.com/runs/{first} "})
    assert "neither a run's link nor its id" in viewer.text(path, **{"with": "yesterday"})


def test_a_case_that_passes_and_fails_is_listed_as_flaky(team, mock, visit):
    team.assistant()
    team.case(**wants("yes", name=MARKUP))
    viewer = visit(team, "viewer")
    assert "No flaky case" in viewer.text(f"{TESTS}/flaky")
    mock.answer("yes", "no", "yes", "no")
    team.suite(repeats=4)
    assert f"{MARKUP} 2 of 4" in viewer.text(f"{TESTS}/flaky")


def calling(*tools):
    def reply(request):
        done = sum(message["role"] == "tool" for message in request.body["messages"])
        return Say(tool_calls=[(tools[done], {})]) if done < len(tools) else "Done"

    return reply


def test_coverage_lists_a_tool_until_a_case_calls_it(team, mock, visit):
    team.assistant(tools=TOOLS)
    team.case()
    viewer = visit(team, "viewer")
    mock.answer(calling("lookup"))
    team.suite()
    assert "refund Not reached lookup 1 case" in viewer.text(f"{TESTS}/coverage")
    mock.answer(calling("lookup", "refund"))
    team.suite()
    assert "Not reached" not in viewer.text(f"{TESTS}/coverage")


def test_baselines_are_built_mended_downloaded_and_uploaded(team, mock, visit):
    team.assistant(tools=TOOLS)
    team.case(**wants("Done", name=MARKUP))
    editor, viewer, home = visit(team, "editor"), visit(team, "viewer"), f"{TESTS}/baselines"
    mock.answer(calling("lookup", "refund"))
    team.suite(repeats=2)
    assert "1 skipped" in editor.post(f"{home}/update", data={"min_runs": 3}).text
    assert "1 updated" in editor.post(f"{home}/update", data={"min_runs": 2}).text
    built = viewer.get(f"{home}/file").content

    mock.answer(calling("refund"))
    team.suite()
    page = editor.html(home)
    assert f"{MARKUP} 1 run skips lookup refund" in words_of(page)
    given = {"run": page.xpath("//input[@name='run']/@value")[0], "reason": MARKUP, "min_runs": 1}
    for action in ("accept", "update", "file"):
        assert viewer.post(f"{home}/{action}", data=given).status_code == 403
    assert editor.post(f"{home}/accept", data=given | {"reason": " "}).status_code == 400
    assert editor.post(f"{home}/file", files={"file": ("a.json", b"{")}).status_code == 400
    assert viewer.get(f"{home}/file").content == built

    editor.post(f"{home}/accept", data=given)
    assert f"Accepted: {MARKUP}" in viewer.text(home)
    assert "New paths" not in viewer.text(home)
    editor.post(f"{home}/file", files={"file": ("a.json", built)})
    assert "New paths" in viewer.text(home)


@pytest.mark.browser
@pytest.mark.standalone
def test_a_compared_case_opens_its_conversations_side_by_side(team, mock, browse):
    from playwright.sync_api import expect

    _, after = two_suite_runs(team, mock)
    page = browse(team, "viewer")
    page.goto(f"/suite-runs/{after['id']}/compare")
    expect(page.locator(".sides del")).to_have_text(["gladly"])
    page.get_by_text("steady").click()
    expect(page.locator(".sides")).to_have_count(2)
    check_page(page)
