from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from engine import limits
from tests.support.team import SPEC, errors

PATH = "assistants/bot/schedules"


def test_a_schedule_is_created_read_changed_and_deleted_and_the_audit_log_says_so(team):
    team.assistant()
    made = team.ok("POST", PATH, {"cron": "30 3 29 2 *", "timezone": "asia/tokyo"})
    path = f"schedules/{made['id']}"
    assert (made["suite_run"], made["enabled"]) == ({"version": "published"}, True)
    assert (made["timezone"], made["last_firing"]) == ("Asia/Tokyo", None)
    assert made["description"].startswith("At 03:30")
    assert made["warnings"] == [
        "Nothing is published yet.",
        "No active case matches the selection.",
        "Nobody is told when a firing fails, since no webhook takes suite_run.failed.",
    ]
    local = datetime.fromisoformat(made["next_at"]).astimezone(ZoneInfo("Asia/Tokyo"))
    assert (f"{local:%m-%d %H:%M}", len(made["next_times"])) == ("02-29 03:30", 5)
    assert team.ok("PUT", path, made) == made == team.all(PATH)[0]

    paused = team.ok("PATCH", path, {"enabled": False, "suite_run": {"spec": SPEC}})
    assert (paused["next_at"], paused["suite_run"]["version"]) == (None, "draft")
    assert team.ok("PATCH", path, {"enabled": True})["next_at"] == made["next_at"]
    team.ok("DELETE", path)
    assert team.get(path).status_code == 404
    logged = {each["action"] for each in team.all("audit-log")}
    assert logged >= {"schedule.created", "schedule.changed", "schedule.deleted"}


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"cron": "0 0 30 2 *"}, "cron"),
        ({"timezone": "Mars/Olympus"}, "timezone"),
        ({"suite_run": {"tag": "a"}}, "suite_run.tag"),
        ({"suite_run": {"regrade": True}}, "suite_run.regrade"),
        ({"suite_run": {"version": 7}}, "suite_run.version"),
        ({"suite_run": {"against": 7}}, "suite_run.against"),
        ({"suite_run": {"test_cases": ["0" * 32]}}, "suite_run.test_cases.0"),
        ({"suite_run": {"spec": SPEC | {"prompt": "a" * limits.MB}}}, "suite_run"),
    ],
)
def test_a_wrong_setting_is_refused_by_its_field_when_it_is_saved(team, body, field):
    team.assistant()
    made = team.ok("POST", PATH, {"cron": "@yearly", "enabled": False})
    assert list(errors(team.post(PATH, json={"cron": "@daily"} | body))) == [field]
    assert list(errors(team.patch(f"schedules/{made['id']}", json=body))) == [field]
    assert team.all(PATH) == [made]


def test_an_assistant_has_a_limited_number_and_a_repeated_request_adds_none(team, monkeypatch):
    monkeypatch.setattr(limits, "SCHEDULES", 1)
    team.assistant()
    body, once = {"cron": "@daily", "enabled": False}, {"Idempotency-Key": "a"}
    assert team.ok("POST", PATH, body, headers=once) == team.ok("POST", PATH, body, headers=once)
    assert team.post(PATH, json=body).status_code == 409


def test_a_schedule_whose_case_was_deleted_can_still_be_paused(team):
    team.assistant()
    case = team.case()
    made = team.ok("POST", PATH, {"cron": "0 3 29 2 *", "suite_run": {"test_cases": [case["id"]]}})
    team.ok("DELETE", f"test-cases/{case['id']}")
    assert not team.ok("PATCH", f"schedules/{made['id']}", {"enabled": False})["enabled"]
