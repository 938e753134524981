from tests.support.team import errors


def test_a_version_keeps_its_spec_author_note_and_results(team):
    team.assistant()
    run = team.run(team.case(name="greets"))
    team.ok("POST", "assistants/bot/publish", {"note": "First."})
    team.assistant(prompt="Changed.")
    version = team.read("assistants/bot/versions/1")
    assert (version["author"], version["note"], version["live"]) == ("key all", "First.", True)
    assert version["spec"]["prompt"] == "You are helpful."
    assert version["results"] == [
        {"name": "greets", "status": "passed", "ruling": "passed", "run": run["id"]}
    ]
    assert team.patch("assistants/bot/versions/1", json={}).status_code == 405


def test_publishing_what_is_live_makes_no_new_version(team):
    team.assistant()
    assert [team.publish()["number"] for _ in range(2)] == [1, 1]


def test_restoring_needs_no_gate_and_leaves_the_draft(team):
    for prompt in ("One.", "Two."):
        team.assistant(prompt=prompt)
        team.publish()
    team.case()
    team.ok("POST", "assistants/bot/versions/1/restore")
    assistant = team.read("assistants/bot")
    assert (assistant["published_version"], assistant["draft"]["prompt"]) == (1, "Two.")
    assert team.suite(version="published")["version"]["number"] == 1
    assert team.post(f"assistants/bot/versions/{10**30}/restore").status_code == 404


def test_any_two_versions_can_be_compared(team):
    for prompt in ("One.", "Two.", "Three."):
        team.assistant(prompt=prompt)
        team.publish()
    assert "-prompt: Two.\n+prompt: Three." in team.read("assistants/bot/versions/3/diff")["diff"]
    assert "-prompt: One." in team.read("assistants/bot/versions/3/diff?with=1")["diff"]
    assert team.read("assistants/bot/versions/3/diff?with=draft")["diff"] == ""
    assert "with" in errors(team.get("assistants/bot/versions/3/diff?with=9"))


def test_a_suite_run_names_a_version_that_does_not_exist(team):
    team.assistant()
    team.case()
    for version in ("published", 4, "latest"):
        assert "version" in errors(
            team.post("assistants/bot/suite-runs", json={"version": version})
        )
