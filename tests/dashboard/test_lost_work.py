"""Edits that must neither be lost nor stored as something else, and refusals in plain words."""

import pytest

from engine.errors import Invalid
from engine.schema.case import Case
from tests.support.case_form import CaseForm
from tests.support.dashboard import words_of
from tests.support.forms import Form
from tests.support.team import SPEC, errors

pytestmark = pytest.mark.standalone

DRAFT = "/assistants/bot/draft"
PICTURE = [
    {"type": "text", "text": "What, this?"},
    {"type": "image", "file_uri": "https://example.com/a.png"},
]
SAID = [
    {"text": "One"},
    {"role": "assistant", "text": "Two"},
    {"content": PICTURE, "expect": {"guards": []}},
]


@pytest.fixture
def editor(team, visit):
    team.assistant()
    return visit(team, "editor")


def draft(team):
    return team.read("assistants/bot")["draft"]


def form_of(editor, team, **case):
    case = team.ok("POST", "assistants/bot/test-cases", {"name": "n"} | case)
    return CaseForm(editor, editor.html(f"/test-cases/{case['id']}"))


def stored(team):
    from testcases.finding import case_of
    from testcases.models import TestCase

    return case_of(TestCase.objects.of(team.workspace).get()).dump()


@pytest.mark.parametrize(
    "types",
    [
        ("runner", "conversation"),
        ("conversation", "streaming"),
        ("runner", "conversation", "runner"),
        ("conversation", "runner", "conversation"),
    ],
)
def test_changing_a_cases_type_keeps_its_messages(editor, team, types):
    form = form_of(editor, team, test_type=types[0], transcript=SAID)
    for kind in types[1:]:
        form = form.type({"test_type": kind}).again(then="preview")
    form.saved()
    assert Case.parse(stored(team)).test_type == types[-1]
    assert stored(team)["transcript"] == SAID


def test_a_type_that_is_changed_and_saved_at_once_keeps_the_image(editor, team):
    form_of(editor, team, content=PICTURE).type({"test_type": "conversation"}).saved()
    assert stored(team)["transcript"] == [{"content": PICTURE}]


def test_a_type_that_has_no_place_for_the_scenario_or_later_turns_asks(editor, team):
    turns = [{"text": "One"}, {"text": "Two"}]
    form = form_of(editor, team, transcript=turns, simulated_scenario="Haggle.")
    form = form.type({"test_type": "runner"}).again()
    assert "Empty the scenario first" in form.errors["test_type"]
    assert (form["test_type"], form["simulated_scenario"]) == ("conversation", "Haggle.")
    form = form.type({"test_type": "runner", "simulated_scenario": ""}).again()
    assert "make the type Conversation" in form.errors["history"]
    form.type({"test_type": "conversation"}).saved()
    assert stored(team)["transcript"] == turns


def test_two_people_add_different_checks_to_one_case(editor, team):
    form, theirs = form_of(editor, team, content="Hi"), {"type": "contains", "value": "theirs"}
    [case] = team.all("assistants/bot/test-cases")
    team.ok("PATCH", f"test-cases/{case['id']}", {"evaluations": [theirs], "tags": ["t"]})
    form.add_row("evaluations", value="mine")
    form.saved()
    assert stored(team)["evaluations"] == [theirs, theirs | {"value": "mine"}]
    assert stored(team)["tags"] == ["t"]


def test_two_people_add_different_tools(editor, team):
    form = Form(editor, f"{DRAFT}/tools").add("tools")
    team.assistant(tools=[{"id": "theirs"}])
    form.saved({"tools.new.id": "mine"})
    assert [tool["id"] for tool in draft(team)["tools"]] == ["theirs", "mine"]


def test_a_clash_names_who_changed_that_part(editor, team, visit):
    form, author, later = Form(editor, DRAFT), visit(team, "editor"), visit(team, "editor")
    Form(author, DRAFT).saved({"prompt": "Theirs."})
    Form(later, DRAFT).saved({"model": "another"})
    notice = words_of(form.refused({"prompt": "Mine."}).page.xpath("//*[@role='alert']")[0])
    assert author.user.email in notice and later.user.email not in notice


def test_two_owners_edit_the_workspaces_settings(team, visit):
    first, second, third = (Form(visit(team), "/workspace") for _ in range(3))
    first.saved({"name": "First"})
    second.saved({"max_concurrency": "3"})
    notice = third.refused({"name": "Third"}).text
    assert f"Not saved yet. This was changed by {team.owner.email} while" in notice
    settings = team.read("workspace")
    assert (settings["name"], settings["max_concurrency"]) == ("First", 3)


def test_a_clash_in_settings_names_who_saved_since_the_form_was_opened(team, visit):
    team.assistant()
    provider = f"/workspace/providers/{team.read('providers/main')['id']}"
    pages = {provider: "max_retries", "/assistants/bot/settings": "name"}
    for path, field in pages.items():
        Form(visit(team), path).saved({field: "3"})
        mine = Form(visit(team), path)
        api_path = "providers/main" if path == provider else "assistants/bot"
        team.ok("PATCH", api_path, {field: 4 if path == provider else "4"})
        editor = team.all("audit-log")[0]["actor"]
        assert f"This was changed by {editor} while" in mine.refused({field: "5"}).text


def test_the_api_refuses_a_temperature_that_is_text(team):
    team.assistant()
    team.case()
    spec = SPEC | {"parameters": {"temperature": "0,7"}}
    for method, path, body, prefix in (
        ("POST", "assistants", {"slug": "other", "draft": spec}, "draft."),
        ("PATCH", "assistants/bot", {"draft": spec}, "draft."),
        ("PUT", "assistants/bot/draft", spec, ""),
        ("POST", "assistants/bot/suite-runs", {"spec": spec}, "spec."),
        ("POST", "assistants/bot/push", {"spec": spec}, "spec."),
    ):
        refused = errors(team.request(method, path, json=body))
        assert list(refused) == [f"{prefix}parameters.temperature"], path


def test_a_temperature_is_a_number_or_an_error(editor, team):
    form = Form(editor, DRAFT).add("parameters")
    form.values["parameters.new._name"] = ["temperature"]
    for text in ("0,7", '"0.7"', "warm"):
        [error] = form.refused({"parameters.new.value": text}).errors.values()
        assert "Must be a number" in error
    form.saved({"parameters.new.value": ".7"})
    assert draft(team)["parameters"] == {"temperature": 0.7}
    text = "provider: main\nmodel: m\nprompt: p\njudge:\n  parameters:\n    temperature: 0,7"
    assert "Line 6" in Form(editor, f"{DRAFT}/yaml").refused({"yaml": text}).errors["yaml"]


@pytest.mark.parametrize(
    "fields, message",
    [
        ({"name": " "}, "Must not be empty."),
        ({"name": "n" * 201}, "Must have at most 200 characters."),
        ({"name": []}, "Must be text."),
        ({"repeats": 0}, "Must be at least 1."),
        ({"repeats": "many"}, "Must be a whole number."),
        ({"tags": "a"}, "Must be a list."),
        ({"tags": ["a"] * 101}, "Must have at most 100 entries."),
        ({"approve": {"a": "maybe"}}, "Must be true or false."),
        ({"variables": {"a b": ""}}, "Use letters, digits"),
    ],
)
def test_a_refusal_is_in_plain_words(fields, message):
    with pytest.raises(Invalid) as refusal:
        Case.parse({"name": "n", "content": "Hi"} | fields)
    assert refusal.value.problems[0].message.startswith(message)


def test_a_missing_page_says_why_and_leads_back(editor):
    missing = editor.get("/assistants/renamed/tests")
    assert missing.status_code == 404
    assert "deleted or renamed" in missing.text and "Back to Test" in missing.text


def test_each_sign_up_gets_a_workspace_of_its_own_name(team):
    from allauth.account.forms import SignupForm

    from dashboard.accounts.adapter import Adapter
    from workspaces.models import Member, User

    names = set()
    for domain in ("a.example", "b.example"):
        form = SignupForm()
        form.cleaned_data = {"email": f"{team.workspace.id}@{domain}"}
        user = Adapter().save_user(None, User(), form)
        names.add(Member.everywhere.get(user=user).workspace.name)
    assert len(names) == 2
