"""Runs are found by what was said, by tool, by outcome and by time."""

import json
from datetime import UTC, datetime, timedelta
from uuid import UUID

import pytest
from django.utils import timezone

from assistants.models import Assistant
from engine import limits
from greenroom import Client
from operations.retention import expire_assistant
from runs.models import Run
from runs.search.times import read_period
from tests.support.dashboard import words_of
from tests.support.mock import Say
from tests.support.team import errors

TOOLS = [{"id": "lookup", "effects": "read"}]
SAID = {
    "percent": 'Is 100% of my_order "safe"? It can\u2019t\nbe C:\\temp',
    "scripts": "Die STRASSE in İzmir, ΟΔΌΣ, ЖДИ, cafe\u0301, 请退款 👍🏽",
    "plain": "Is 1000 of my-order safe?",
}


def names(team, **query):
    return {run["name"] for run in team.all("runs", **query)}


def test_text_is_plain_and_ignores_case_in_every_script(team, outsider, mock):
    mock.answer("Gladly.")
    team.play_all({name: {"content": text} for name, text in SAID.items()})

    for text in ("100%", "MY_ORDER", '"safe"', "can't be", "c:\\TEMP"):
        assert names(team, text=text) == {"percent"}, text
    for text in ("straße", "izmir", "οδός", "жди", "CAFÉ", "退款", "👍🏽"):
        assert names(team, text=text) == {"scripts"}, text
    assert names(team, text="GLADLY") == set(SAID)
    for text in ("helpful", "content", "model_call", "assistant", "1_0", ".*", "\u200b"):
        assert names(team, text=text) == set(), text
    assert names(outsider, text="gladly") == set()


def test_a_tool_is_found_by_its_name_and_its_values_but_not_its_keys(team, mock):
    mock.answer(Say("One moment.", [("lookup", {"order_id": 4711})]), "Done.")
    result = json.dumps({"carrier": {"city": "Köln"}})
    team.play_all({"calls": {"stubs": {"lookup": result}}}, tools=TOOLS)
    mock.answer("I could use lookup.")
    team.play_all({"talks": {}}, tools=TOOLS)

    for query in ({"tool": "lookup"}, {"text": "4711"}, {"text": "KÖLN"}, {"text": "one moment"}):
        assert names(team, **query) == {"calls"}, query
    for query in ({"tool": "look"}, {"text": "order_id"}, {"text": "carrier"}):
        assert names(team, **query) == set(), query
    assert names(team, tool="lookup", text="could use") == set()


def test_outcomes_are_found(team, mock):
    mock.answer("Hi.")
    rude = {"evaluations": [{"type": "contains", "value": "please", "name": "polite"}]}
    team.play_all({"rude": rude, "fine": {}, "broken": {"stubs": {"none": 1}}})

    assert (
        names(team, failed_evaluation="any") == names(team, failed_evaluation="Polite") == {"rude"}
    )
    assert names(team, failed_evaluation="polite", text="hi") == {"rude"}
    assert names(team, failed_evaluation="other") == set()
    assert names(team, ending="error") == {"broken"}
    assert names(team, status="passed", text="hi") == {"fine"}


def test_a_production_turn_is_found_until_its_log_expires_and_only_with_read(team, mock):
    mock.answer("It is on its way.")
    team.assistant()
    team.case()
    team.suite()
    team.publish()
    run = team.ok("POST", "assistants/bot/run", {"content": "Where is my kettle?"})["run"]

    assert [each["id"] for each in team.all("runs", text="kettle")] == [run]
    assert team.with_scopes("test").all("runs", text="kettle") == []
    assistant = Assistant.everywhere.get(id=Run.everywhere.get(id=run).assistant_id)
    list(expire_assistant(assistant, timezone.now()))
    assert team.all("runs", text="kettle") == []


@pytest.fixture
def five(team, mock):
    """The ids of five runs, newest first. The newest and the oldest are about a kettle."""
    mock.answer("Hi.")
    said = ["kettle", "a", "b", "c", "kettle"]
    runs = team.play_all({f"case {n}": {"content": text} for n, text in enumerate(said)})
    return sorted((run["id"] for run in runs.values()), reverse=True)


def test_a_search_that_stops_early_says_so_and_goes_on(team, five, cli, visit, monkeypatch):
    wanted = [five[0], five[-1]]
    whole = team.read("runs", text="kettle", page_size=2)
    assert (whole["next"], whole["stopped_early"]) == (None, False)
    first = team.read("runs", text="kettle", page_size=1)
    assert [run["id"] for run in team.read(first["next"])["results"]] == wanted[1:]

    monkeypatch.setattr(limits, "SEARCH_SECONDS", 0)
    page = team.read("runs", text="kettle")
    assert page["stopped_early"] and len(page["results"]) == 1
    assert [run["id"] for run in team.all("runs", text="kettle")] == wanted
    ran = cli("runs", "kettle", "--ids")
    assert ran.out.split() == wanted and "Still searching" in ran.err

    user, address, seen = visit(team), "/runs?text=kettle", []
    while address:
        shown = user.html(address)
        seen += shown.xpath("//@data-run")
        further = shown.xpath("//*[@id='search-notices']//a/@href")
        assert "No run matches" not in words_of(shown)
        address = further and f"/runs{further[0]}"
    assert seen == wanted


def test_the_command_and_the_client_search_by_time(team, five, cli):
    Run.everywhere.filter(id=five[-1]).update(created_at=datetime(2025, 3, 1, 23, 30, tzinfo=UTC))

    assert cli("runs", "--until", "1 March 2025", "--ids").out.split() == five[-1:]
    assert "No run matches" in cli("runs", "--until", "2025-03-01 Europe/Berlin").err
    ran = cli("runs", "--since", "1h", "--limit", 3)
    assert [UUID(line.split()[0]) for line in ran.out.splitlines()[1:]] == list(map(UUID, five[:3]))
    assert "raise --limit" in ran.err
    assert "2025-01-02 or 2025-02-01" in cli("runs", "--since", "01/02/2025", code=2).err
    with Client(team.server_url, team.key) as client:
        assert [run.id for run in client.runs("kettle", since=timedelta(hours=1))] == five[:1]
    assert "until" in errors(team.get("runs", params={"since": "1h", "until": "2h"}))


def test_the_page_explains_a_time_that_it_cannot_read(team, five, visit):
    shown = visit(team).html("/runs", since="yest", text="kettle")

    assert "cannot be read as a time" in words_of(shown.get_element_by_id("search-notices"))
    assert shown.xpath("//*[@name='text']/@value") == ["kettle"] and not shown.xpath("//@data-run")


@pytest.mark.parametrize(
    ("start", "spellings"),
    [
        ("2026-03-04 10:00", ["2h", "2 hours ago", "-120m", "last 2 hrs", "1h 60min", "now-2h"]),
        ("2026-03-04 10:30", ["1.5h", "1h30m", "10:30", "today 10:30 AM", "10:30 utc"]),
        ("2026-03-03 12:00", ["a day ago", "1d", "past day", "yesterday at 12pm"]),
        ("2026-03-02 00:00", ["Monday", "2026-3-2", "2026/03/02", "2.3.2026", "March 2nd, 2026"]),
        ("2025-12-24 00:00", ["24 Dec", "24/12/2025", "12/24/2025", "1766534400", "1766534400000"]),
        ("2026-03-01 13:00", ["2026-03-01T13:00:00Z", "2026-03-01 14:00 europe/berlin"]),
        ("2026-03-01 13:00", ["2026-03-01T14:00:00+01:00", "2026-03-01T14:00:00 01:00"]),
        ("2026-03-01 13:00", ["Mar 1 2026, 8am UTC-5", "2026-03-01 18:30:00.000 +0530"]),
        ("2026-03-03 11:00", ["yesterday Pacific/Auckland"]),
    ],
)
def test_times_are_read_as_people_type_them(start, spellings, monkeypatch):
    monkeypatch.setattr(timezone, "now", lambda: datetime(2026, 3, 4, 12, tzinfo=UTC))
    for typed in spellings:
        assert f"{read_period(typed).start:%Y-%m-%d %H:%M}" == start, typed


@pytest.mark.parametrize(
    "typed", ["17", "2026-02-30", "25:00", "14:00 EST", "9" * 40 + "d", "5ms", "today Mars/Base"]
)
def test_a_time_that_is_unclear_is_refused(typed):
    with pytest.raises(ValueError, match=r"cannot be read|no time zone"):
        read_period(typed)
