from tests.support.forms import Form

SETTINGS = "/assistants/bot/settings"


def test_home_lists_the_assistants_with_results_on_their_present_draft(visit, team, outsider):
    team.assistant()
    team.cases({}, {"evaluations": [{"type": "contains", "value": "nope"}]})
    team.suite()
    team.case(name="later", content="Later")
    assert "1 failed 1 passed 1 not run" in visit(team, "viewer").text("/")
    team.assistant(prompt="Changed.")
    assert "Changed. 3 not run" in visit(team).text("/")
    assert "Changed." not in visit(outsider).text("/")


def test_a_new_assistant_gets_a_free_slug_from_its_name(visit, team):
    form = Form(visit(team, "editor"), "/assistants/new")
    assert form.refused({"prompt": "Hi"}).errors.keys() == {"name", "model"}
    typed = {"name": "Café <b>bot</b>", "model": "mock", "prompt": "Hi"}
    slugs = [form.saved(each).split("/")[4] for each in (typed, typed, typed | {"name": "助手"})]
    assert slugs == ["cafe-bbotb", "cafe-bbotb-2", "assistant"]
    assert "Café <b>bot</b>" in form.visitor.text("/assistants")


def test_settings_are_saved_beside_what_someone_else_changed(visit, team):
    team.assistant()
    form = Form(visit(team), SETTINGS)
    assert form.refused({"run_budget": "a lot", "name": ""}).errors.keys() == {"run_budget", "name"}
    team.ok("PATCH", "assistants/bot", {"name": "Theirs"})
    assert "Not saved yet" in form.refused({"name": "Mine"}).text
    form.saved({"run_budget": "0.25", "gate_policy": "no_regressions"})
    Form(visit(team, "editor"), SETTINGS).saved({"gate_policy": "all_pass"})
    saved = team.read("assistants/bot")
    settings = [saved[key] for key in ("name", "run_budget", "gate_policy")]
    assert settings == ["Theirs", "0.25", "no_regressions"]
    Form(form.visitor, SETTINGS).saved({"run_budget": ""})
    assert team.read("assistants/bot")["run_budget"] is None


def test_deleting_needs_the_slug_typed(visit, team):
    team.assistant()
    editor = visit(team, "editor")
    assert editor.post("/assistants/bot/delete", data={"confirm": "bo"}).status_code == 400
    assert len(team.all("assistants")) == 1
    editor.post("/assistants/bot/delete", data={"confirm": "bot"})
    assert team.all("assistants") == []


def test_a_viewer_reads_every_page_and_changes_nothing(visit, team, mock):
    team.assistant()
    team.publish()
    case = team.case()
    before = team.assistant(prompt="Next.")
    provider = team.read("providers/main")
    secret = team.ok("POST", "secrets", {"name": "S", "origin": mock.origin, "value": "hidden"})
    viewer, bot = visit(team, "viewer"), "/assistants/bot"
    for path in ("draft", "draft/yaml", "settings", "versions", "versions/1", "publish"):
        main = viewer.html(f"{bot}/{path}").xpath("//main")[0]
        usable = ".//button[not(@disabled or ancestor::fieldset[@disabled])] | .//*[@hx-post]"
        assert not main.xpath(usable), path
    paths = [
        *(f"{bot}/{path}" for path in ("draft", "draft/tools", "draft/yaml", "settings", "delete")),
        *(f"{bot}/{path}" for path in ("publish", "publish/gate", "run-tool-cases")),
        *(f"{bot}/versions/1/{path}" for path in ("restore", "copy")),
        *("/assistants/new", "/start/assistant", "/start/case/bot", f"/start/result/{case['id']}"),
    ]
    owners = [
        *("/start", "/workspace/providers/new", "/workspace/providers/test"),
        *(f"/workspace/providers/{provider['id']}{path}" for path in ("", "/delete")),
        *(f"/workspace/secrets/{path}" for path in ("new", secret["id"], f"{secret['id']}/delete")),
    ]
    editor, typed = visit(team, "editor"), {"prompt": "Mine", "confirm": "bot", "provider": "main"}
    for visitor, refused in ((viewer, paths + owners), (editor, owners)):
        assert [path for path in refused if visitor.post(path, data=typed).status_code != 403] == []
    assert team.read("assistants/bot") == before and team.read("providers/main") == provider
    assert not mock.requests
