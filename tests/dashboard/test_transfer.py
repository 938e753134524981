"""Cases that come from a file or a conversation, and go to a file."""

import pytest

from tests.support.dashboard import check_page, parsed, words_of
from tests.support.mock import Raw, Say

IMPORT = "/assistants/bot/tests/import"
MARKUP = "<img src=x onerror=alert(1)>"
TABLE = f"Frage;Antwort\n{MARKUP};Ja\nWo?;Hier\n".encode()
MAPPED = {"column": ["Frage", "Antwort"], "field": ["content", "contains"]}


def stored(team):
    return team.all("assistants/bot/test-cases")


def send(visitor, file, **fields):
    return visitor.post(IMPORT, files={"file": ("cases.csv", file)}, data=fields)


def digest(response):
    return parsed(response).xpath("//input[@name='previewed']/@value")[0]


def test_a_table_is_mapped_previewed_imported_and_exported(team, visit):
    team.assistant()
    editor = visit(team, "editor")
    first = send(editor, TABLE)
    assert "No column holds the user's message" in words_of(parsed(first))
    chosen = MAPPED | {"previewed": digest(first)}
    shown = words_of(parsed(send(editor, TABLE, **chosen)))
    assert MARKUP in shown
    assert "2 new, 0 updated" in shown
    assert send(visit(team, "viewer"), TABLE, **chosen, confirm="yes").status_code == 403
    assert not stored(team)

    assert send(editor, TABLE, **chosen, confirm="yes").status_code == 302
    assert {case["content"] for case in stored(team)} == {MARKUP, "Wo?"}
    viewer = visit(team, "viewer")
    links = viewer.html("/assistants/bot/tests/export").xpath("//a[contains(@href, 'as=')]/@href")
    exports = [viewer.get(f"/assistants/bot/tests/export{link}") for link in links]
    assert [each.headers["Content-Disposition"][-5:-1] for each in exports] == [
        "yaml",
        ".csv",
        "json",
    ]
    assert "0 new, 0 updated, 2 unchanged" in send(editor, exports[1].content).text


def test_only_the_previewed_file_is_imported(team, visit):
    team.assistant()
    owner = visit(team)
    seen = digest(send(owner, b"question\nOne\n"))
    assert "Two" in send(owner, b"question\nTwo\n", previewed=seen, confirm="yes").text
    assert not stored(team)


def production_turn(team, mock, *answers):
    team.assistant(tools=[{"id": "find", "description": "Find.", "url": f"{mock.origin}/find"}])
    mock.answer(*answers)
    sent = team.post(
        "assistants/bot/run", json={"content": f"I am Ada {MARKUP}", "version": "draft"}
    )
    return f"/runs/{sent.headers['X-Run-Id']}/save-as-test"


def test_a_turn_is_previewed_edited_and_saved(team, outsider, mock, visit):
    path = production_turn(team, mock, Say(tool_calls=[("find", {})]), {"owner": "Ada"}, "Found")
    editor = visit(team, "editor")
    page = editor.html(path)
    assert f"From production content I am Ada {MARKUP}" in words_of(page.find_class("stored")[0])
    assert "the draft, which is not published yet" in words_of(page)
    assert "The case calls" in words_of(page)

    edits = {page.xpath("//@data-edit")[0]: "I am someone"}
    again = parsed(editor.post(path, data=edits | {"then": "preview"}))
    assert "I am someone" in words_of(again.find_class("stored")[0])
    assert visit(team, "viewer").post(path, data=edits).status_code == 403
    assert visit(outsider).get(path).status_code == 404
    assert not stored(team)

    assert editor.post(path, data=edits).status_code == 302
    [case] = stored(team)
    assert (case["name"], case["content"]) == ("I am someone", "I am someone")
    assert "tool:find" in case["expect"]


def test_a_failed_turn_is_saved_only_with_what_should_have_happened(team, mock, visit):
    path, owner = production_turn(team, mock, Raw(500)), visit(team)
    assert "cannot be saved as the right behaviour" in owner.text(path)
    assert "State what should have happened" in owner.post(path, data={"name": "bug"}).text
    assert not stored(team)

    check = {"evaluations": ",new1", "evaluations.new1.type": "contains"}
    [text] = owner.html(path).xpath("//template//*[starts-with(@name, 'evaluations.')]/@name")[1:2]
    owner.post(path, data=check | {f"evaluations.new1.{text.rpartition('.')[2]}": "sorry"})
    assert stored(team)[0]["evaluations"] == [{"type": "contains", "value": "sorry"}]


def test_any_turn_of_a_test_run_is_saved_alone_or_with_its_history(team, visit):
    run = team.play(transcript=[{"role": "user", "text": text} for text in ("A", "B", "C")])
    path, owner = f"/runs/{run['id']}/save-as-test", visit(team)
    assert owner.html(path).get_element_by_id("turn").value == "3"
    owner.post(f"{path}?turn=2", data={"name": "both"})
    owner.post(f"{path}?turn=2&with_history=false", data={"name": "alone"})
    cases = {case["name"]: case for case in stored(team)}
    assert [entry["text"] for entry in cases["both"]["transcript"]] == ["A", "B"]
    assert cases["alone"]["content"] == "B"


@pytest.mark.browser
@pytest.mark.standalone
def test_a_file_stays_chosen_while_its_columns_are_mapped(team, browse):
    from playwright.sync_api import expect

    team.assistant()
    page = browse(team)
    page.goto(IMPORT)
    file = {"name": "cases.csv", "mimeType": "text/csv", "buffer": TABLE}
    page.get_by_label("File", exact=True).set_input_files(file)
    page.get_by_label("Frage").select_option("content")
    expect(page.get_by_role("button", name="Import 2 cases")).to_be_visible()
    page.get_by_label("Antwort").select_option("contains")
    expect(page.locator(".previewed")).to_contain_text('contains "Ja"')
    check_page(page)
    page.get_by_role("button", name="Import 2 cases").click()
    page.wait_for_url("**/tests")
    assert {case["evaluations"][0]["value"] for case in stored(team)} == {"Ja", "Hier"}
