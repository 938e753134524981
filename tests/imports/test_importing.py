"""What holds for an import of any format."""

from concurrent.futures import ThreadPoolExecutor

from tests.support.imports import faults, imported, send, stored

TWO = "name,question\nrefund,Money back?\nhours,When do you open?\n"


def counts(report):
    return report["created"], report["updated"], report["unchanged"]


def ids(team):
    return {case["name"]: case["id"] for case in team.all("assistants/bot/test-cases")}


def test_a_second_import_updates_by_name_and_leaves_other_cases_alone(team):
    team.case(name="by hand")
    assert counts(imported(team, "a.csv", TWO)) == (2, 0, 0)
    before = ids(team)
    edited = "name,question\nnew,Hi\nhours,When do you open?\nrefund,Refund?\n"
    assert counts(imported(team, "a.csv", edited)) == (1, 1, 1)
    assert before.items() < ids(team).items()
    assert stored(team)["refund"]["content"] == "Refund?"


def test_only_a_changed_case_loses_its_status(team):
    imported(team, "a.csv", TWO)
    assert team.suite()["status"] == "passed"
    imported(team, "a.csv", TWO.replace("Money back?", "Refund?"))
    statuses = {c["name"]: c["last_run_status"] for c in team.all("assistants/bot/test-cases")}
    assert statuses == {"refund": "idle", "hours": "passed"}


def test_a_dry_run_shows_each_case_and_stores_none(team):
    team.case(name="hours")
    report = imported(team, "a.csv", TWO, dry_run=True)
    assert [(c["where"], c["action"], c["name"]) for c in report["cases"]] == [
        ("Line 2", "created", "refund"),
        ("Line 3", "updated", "hours"),
    ]
    assert stored(team) == {"hours": {"name": "hours", "content": "Hello"}}


def test_every_fault_is_reported_in_the_order_of_its_lines_and_nothing_is_stored(team):
    text = (
        "name,question,repeats\ngood,Hi,1\nmany,Hi,99\nwide,Hi,1,x\nmute,,1\ngood,Hi,1\nb,c,two\n"
    )
    found = faults(team, "a.csv", text)
    assert [each.split(":")[0] for each in found] == [
        *("Line 3, repeats", "Line 4", "Line 5, content", "Line 6, name", "Line 7, repeats")
    ]
    assert stored(team) == {}


def test_a_narrow_table_changes_only_what_it_has_columns_for(team):
    own = {"type": "contains", "value": "sorry"}
    team.case(name="a", tags=["old"], repeats=3, variables={"X": "1"}, evaluations=[own])
    imported(team, "a.csv", "name,tags,SHOP,expected\na,,Bolt,Yes\n")
    imported(team, "a.csv", "name,expected\na,No\n")
    assert stored(team)["a"] == {
        "name": "a",
        "content": "Hello",
        "repeats": 3,
        "variables": {"X": "1", "SHOP": "Bolt"},
        "evaluations": [own, {"type": "judge", "name": "Expected answer", "reference": "No"}],
    }


def test_a_question_never_erases_a_stored_transcript_or_file(team):
    image = {"type": "image", "file_uri": "data:image/png;base64,AAAA"}
    team.cases(
        {"name": "chat", "transcript": [{"text": "Hi"}, {"text": "And then?"}]},
        {"name": "photo", "content": [{"type": "text", "text": "What is it?"}, image]},
    )
    before = stored(team)
    assert counts(imported(team, "a.csv", "name,input\nchat,Hi\nphoto,What is it?\n")) == (0, 0, 2)
    chat, photo = faults(team, "a.csv", "name,input\nchat,Ho\nphoto,Who?\n")
    assert chat.startswith("Line 2, content: This would erase the stored case's transcript")
    assert photo.startswith("Line 3, content: This would erase the stored case's files")
    assert stored(team) == before
    imported(team, "a.csv", "name,input,transcript\nchat,Ho,\n")
    assert stored(team)["chat"] == {"name": "chat", "content": "Ho"}


def test_an_expected_answer_keeps_its_type_unless_another_is_asked_for(team):
    imported(team, "a.csv", "input,expected\na,Yes\n", expected_as="equals")
    imported(team, "a.csv", "input,expected\na,No\n")
    check = {"type": "equals", "name": "Expected answer", "value": "No"}
    assert stored(team)["a"]["evaluations"] == [check]
    imported(team, "a.csv", "input,expected\na,No\n", expected_as="judge")
    assert stored(team)["a"]["evaluations"][0]["type"] == "judge"


def test_a_record_changes_only_the_fields_that_it_mentions(team):
    team.cases(*({"name": name, "tags": ["old"]} for name in "ab"))
    records = [{"name": "a", "question": "Hi", "tags": None}, {"name": "b", "question": "Ho"}]
    imported(team, "a.json", records)
    assert [case.get("tags") for case in stored(team).values()] == [None, ["old"]]


def test_a_whole_case_replaces_the_stored_one_and_may_rename_it(team):
    old = team.case(name="old", repeats=3)
    renamed = {"name": "new", "previous_names": ["old"], "content": "Hi"}
    assert counts(imported(team, "a.json", [renamed])) == (0, 1, 0)
    assert ids(team) == {"new": old["id"]}
    assert stored(team) == {"new": renamed}


def test_a_missing_name_comes_from_the_question_whatever_the_order(team):
    rows = ["Hi,Acme", "Hi,Bolt", "Bye,Acme", f"{'long ' * 99}1,Acme", f"{'long ' * 99}2,Acme"]
    assert counts(imported(team, "a.csv", "\n".join(["input,SHOP", *rows]))) == (5, 0, 0)
    assert counts(imported(team, "a.csv", "\n".join(["input,SHOP", *rows[::-1]]))) == (0, 0, 5)
    assert "Bye" in stored(team)


def test_a_nameless_row_that_repeats_another_is_left_out_aloud(team):
    report = imported(team, "a.csv", "input\nHi\nHi\n")
    assert report["created"] == 1
    assert report["warnings"] == ["Line 3: Left out, since it repeats an earlier case."]


def test_imports_at_once_create_each_case_once(team):
    with ThreadPoolExecutor(4) as pool:
        reports = list(pool.map(lambda _: imported(team, "a.csv", TWO), range(4)))
    assert sorted(map(counts, reports)) == [(0, 0, 2)] * 3 + [(2, 0, 0)]


def test_a_case_that_the_draft_cannot_run_is_imported_with_a_warning(team):
    [warning] = imported(team, "a.csv", "name,input,tool:refund\na,Hi,called\n")["warnings"]
    assert '"a" cannot run on the draft' in warning


def test_importing_needs_the_write_scope_and_ones_own_assistant(team, outsider):
    assert send(team.with_scopes("read", "test"), "a.csv", TWO).status_code == 403
    assert send(outsider, "a.csv", TWO).status_code == 404
    assert send(outsider, "a.csv", TWO, create=True).status_code == 404
    assert outsider.get("assistants/bot/test-cases/export").status_code == 404
    assert stored(team) == {}


def test_a_mistyped_option_is_refused_with_a_suggestion(team):
    assert faults(team, "a.csv", TWO, dryrun=True) == ['Unknown field. Did you mean "dry_run"?']
    assert stored(team) == {}


def test_a_suite_file_can_create_its_assistant_but_never_edits_one(team):
    suite = {
        "spec": {"provider": "main", "model": "other", "prompt": "Be brief."},
        "tests": [{"name": "a", "content": "Hi"}],
    }
    assert send(team, "a.json", suite, slug="new").status_code == 404
    imported(team, "a.json", suite, slug="new", create=True, dry_run=True)
    assert team.get("assistants/new").status_code == 404
    assert imported(team, "a.json", suite, slug="new", create=True)["assistant_created"]
    assert team.read("assistants/new/draft")["model"] == "other"
    assert "Only the tests" in imported(team, "a.json", suite, create=True)["warnings"][0]
    assert team.read("assistants/bot/draft")["model"] == "mock"
