from datetime import datetime
from itertools import islice

import pytest

from schedules.times import checked_cron, checked_zone, in_words, times_after


def times(line, zone, after, count):
    found = times_after(line, zone, datetime.fromisoformat(f"{after}Z"))
    return [f"{each:%m-%d %H:%M}" for each in islice(found, count)]


def test_a_time_keeps_to_the_local_clock_when_the_clocks_change():
    found = times("0 9 * * *", "America/New_York", "2027-03-13T00:00", 2)
    assert found == ["03-13 14:00", "03-14 13:00"]


def test_times_in_the_hour_that_is_skipped_fire_once_as_it_ends():
    found = times("0,30 2 * * *", "Europe/Berlin", "2027-03-27T12:00", 3)
    assert found == ["03-28 01:00", "03-29 00:00", "03-29 00:30"]


@pytest.mark.parametrize("after", ["00:30", "00:59", "01:10", "01:30"])
def test_a_time_in_the_hour_that_is_repeated_does_not_fire_again(after):
    assert times("30 2 * * *", "Europe/Berlin", "2027-10-30T12:00", 1) == ["10-31 00:30"]
    assert times("30 2 * * *", "Europe/Berlin", f"2027-10-31T{after}", 1) == ["11-01 01:30"]


def test_an_hourly_line_fires_every_real_hour_through_both_changes():
    for day in ("03-28", "10-31"):
        found = times("0 * * * *", "Europe/Berlin", f"2027-{day}T00:00", 3)
        assert found == [f"{day} 0{hour}:00" for hour in (1, 2, 3)]


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("0 0 30 2 *", "never fires"),
        ("0 0 31 4,6 *", "never fires"),
        ("0 0 */31 2 MON#2", "never fires"),
        ("0 24 * * *", "Bad hour"),
        ("0 0 * 13 *", "Bad month"),
        ("* * * * * *", "five fields"),
        ("@reboot", "five fields"),
        ("", "five fields"),
    ],
)
def test_a_line_that_is_wrong_or_never_fires_is_refused_with_the_cause(line, said):
    with pytest.raises(ValueError, match=said):
        checked_cron(line)


def test_lines_and_zones_are_read_as_people_type_them():
    assert checked_cron(" 0\t3  29 feb * ") == "0 3 29 feb *"
    assert in_words(checked_cron("@Daily")) == in_words("0 0 * * *")
    assert checked_zone(" america/new york") == "America/New_York"
    with pytest.raises(ValueError, match='mean "Europe/Berlin"'):
        checked_zone("Berlin")
    with pytest.raises(ValueError, match="time zone"):
        checked_zone("localtime")


@pytest.mark.parametrize("typed", ["CEST", "PST", "BST", "IST", "GMT+2", "UTC+2", "UTC-5"])
def test_no_zone_is_suggested_that_only_looks_like_the_one_typed(typed):
    with pytest.raises(ValueError, match=r"such as Europe/Berlin or UTC\.$"):
        checked_zone(typed)
