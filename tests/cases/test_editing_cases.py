import pytest

from tests.support.team import errors

CASES = "assistants/bot/test-cases"


@pytest.fixture(autouse=True)
def bot(team):
    return team.assistant()


def names(team, **query):
    return [case["name"] for case in team.all(CASES, **query)]


def test_a_list_is_stored_whole_or_not_at_all(team):
    good = {"name": "good", "content": "Hi"}
    faults = errors(team.post(CASES, json=[good, {"name": "bad", "contnet": "Hi"}, {"content": 1}]))
    assert 'Did you mean "content"?' in faults["1.contnet"]
    assert "2.name" in faults
    assert "1.name" in errors(team.post(CASES, json=[good, good]))
    assert names(team) == []


def test_a_name_is_unique_among_active_cases_only(team):
    old = team.case(name="refund")
    assert "name" in errors(team.post(CASES, json={"name": "refund", "content": "Hi"}))
    team.ok("POST", f"test-cases/{old['id']}/archive")
    new = team.case(name="refund")
    assert team.post(f"test-cases/{old['id']}/restore").status_code == 409
    team.ok("PATCH", f"test-cases/{new['id']}", {"name": "refund again"})
    assert team.ok("POST", f"test-cases/{old['id']}/restore")["archived"] is False
    assert "name" in errors(team.patch(f"test-cases/{new['id']}", json={"name": "refund"}))


def test_an_archived_case_keeps_its_history_and_is_not_run(team):
    case = team.case()
    team.run(case)
    assert team.ok("POST", f"test-cases/{case['id']}/archive")["last_run_status"] == "passed"
    assert (names(team), names(team, archived=True)) == ([], ["case"])
    assert team.post(f"test-cases/{case['id']}/run").status_code == 409


def test_a_deleted_cases_runs_stay_readable(team):
    case = team.case(name="gone")
    run = team.run(case)
    team.ok("DELETE", f"test-cases/{case['id']}")
    assert team.get(f"test-cases/{case['id']}").status_code == 404
    assert team.read(f"runs/{run['id']}")["name"] == "gone"


def test_what_was_read_can_be_sent_back_unchanged(team):
    case = team.case(transcript=[{"role": "user", "text": "Hi"}], stubs={"b": 1, "a": {"z": "\0"}})
    assert case["test_type"] == "conversation"
    again = team.ok("PATCH", f"test-cases/{case['id']}", case)
    assert again == case
    assert list(again["stubs"]) == ["b", "a"]


def test_cases_are_filtered_by_status_type_tag_and_words(team):
    first, *_ = team.cases(
        {"name": "one", "tags": ["refunds"]},
        {"name": "two", "test_type": "streaming", "tags": ["refund"]},
        {"name": "three", "content": "100% Parcel\0"},
    )
    team.run(first)
    assert names(team, last_run_status="passed") == ["one"]
    assert names(team, test_type="streaming") == names(team, tag="refund") == ["two"]
    assert names(team, search="parcel") == names(team, search="%") == ["three"]
    assert 'Did you mean "tag"?' in errors(team.get(f"{CASES}?tags=a"))["tags"]
    assert team.get(f"{CASES}?search=%00").status_code == 400


def test_pages_hold_every_case_once(team):
    team.cases(*[{}] * 5)
    first = team.read(CASES, page_size=3)
    second = team.read(first["next"])
    assert [case["name"] for case in first["results"] + second["results"]] == [
        f"case {number}" for number in range(5)
    ]
    assert second["next"] is None


def test_a_case_cannot_name_an_upload_of_another_workspace(team, outsider):
    theirs = outsider.post("uploads", files={"file": b"theirs"}).json()["file_uri"]
    body = {"name": "a", "content": [{"type": "url", "file_uri": theirs}]}
    assert "Upload the file first" in errors(team.post(CASES, json=body))["content"]
