"""Reads a time as people type it. It is in UTC, unless an offset or a zone's name follows it."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import cache
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

from django.utils import timezone

from engine.wording import quote

_EXAMPLES = "Write it like 2h, 3 days ago, yesterday, 2026-03-01 or 2026-03-01 14:00 Europe/Berlin."
_UNITS = {
    **dict.fromkeys(("s", "sec", "second"), timedelta(seconds=1)),
    **dict.fromkeys(("m", "min", "minute"), timedelta(minutes=1)),
    **dict.fromkeys(("h", "hr", "hour"), timedelta(hours=1)),
    **dict.fromkeys(("d", "day"), timedelta(days=1)),
    **dict.fromkeys(("w", "wk", "week"), timedelta(weeks=1)),
    **dict.fromkeys(("mo", "month"), timedelta(days=30)),
    **dict.fromkeys(("y", "year"), timedelta(days=365)),
}
_AMOUNT = rf"(?:([0-9]+(?:\.[0-9]+)?) ?|an? |^)({'|'.join(_UNITS)})(?:(?<=[a-z]{{2}})s)?(?![a-z])"
_AGO = re.compile(r"(?:last |past |now ?- ?|-)?(?P<amounts>.+?)(?: ago)?")
_UNIX = re.compile(r"([0-9]{10})(?:\.?[0-9]{3}[0-9]*)?")
# A URL turns the plus of an offset into a space, which is why that may stand for one.
_CLOCK = re.compile(
    r"(?:^|(?<=[0-9])t|,? (?:at )?)"
    r"(?P<hour>[0-9]{1,2})(?::(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2})(?P<part>[.,][0-9]+)?)?"
    r"|(?= ?[ap]m)) ?(?P<half>[ap]m)?"
    r"(?: ?(?:utc|gmt)?(?P<offset>[-+ ][0-9]{1,2}(?::?[0-5][0-9])?))?$"
)
_ZONE = re.compile(r"(?:(?<=[0-9])| )(z|utc|gmt|[a-z]+/[a-z0-9_/+-]+)$")
_DAY_AND_MONTH = re.compile(r"([0-9]{1,2})([-/.])([0-9]{1,2})\2([0-9]{4})")
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_NUMERIC = ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y")
_WORDED = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")


class Period(NamedTuple):
    """Is the day, minute or second that a time names. `end` is the first moment after it."""

    start: datetime
    end: datetime


def read_period(typed: str) -> Period:
    """Read a time, or raise `ValueError` with a message for the user."""
    text, now = " ".join(typed.lower().split()), timezone.now()
    try:
        period = _moment(text, now) or _on_the_calendar(text, now)
        if period:
            return Period(period.start.astimezone(UTC), period.end.astimezone(UTC))
    except OverflowError:
        pass
    raise ValueError(f"{quote(typed)} cannot be read as a time. {_EXAMPLES}")


def _moment(text: str, now: datetime) -> Period | None:
    """Read `now`, a time ago or a Unix time, none of which needs a zone."""
    if unix := _UNIX.fullmatch(text):
        start = datetime.fromtimestamp(int(unix[1]), UTC)
        return Period(start, start + _UNITS["s"])
    if text == "now":
        return Period(now, now)
    amounts = found["amounts"] if (found := _AGO.fullmatch(text)) else ""
    if not amounts or re.sub(_AMOUNT, "", amounts).strip():
        return None
    for number, unit in re.findall(_AMOUNT, amounts):
        now -= float(number or 1) * _UNITS[unit]
    return Period(now, now)


def _on_the_calendar(text: str, now: datetime) -> Period | None:
    zone: tzinfo = UTC
    if named := _ZONE.search(text):
        zone, text = _zone(named[1]), text[: named.start()]
    start, length = time(), _UNITS["d"]
    if clock := _CLOCK.search(text):
        if (shown := _time(clock)) is None:
            return None
        start, text = shown, text[: clock.start()]
        length = _UNITS["s" if clock["second"] else "m" if clock["minute"] else "h"]
        length = timedelta(microseconds=1) if clock["part"] else length
        zone = shown.tzinfo or zone
    day = _day(text or "today", now.astimezone(zone).date())
    if day is None:
        return None
    first = datetime.combine(day, start, zone)
    return Period(first, first + length)


def _time(clock: re.Match[str]) -> time | None:
    hour = int(clock["hour"])
    if clock["half"] and hour <= 12:
        hour = hour % 12 + (12 if clock["half"] == "pm" else 0)
    text = f"{hour:02}:{clock['minute'] or '00'}:{clock['second'] or '00'}{clock['part'] or ''}"
    if offset := clock["offset"]:
        digits = offset[1:].replace(":", "")
        text += ("-" if offset[0] == "-" else "+") + digits.zfill(2 if len(digits) < 3 else 4)
    with suppress(ValueError):
        return time.fromisoformat(text)
    return None


def _day(text: str, today: date) -> date | None:
    if text in ("today", "yesterday"):
        return today - timedelta(days=text == "yesterday")
    if (weekday := text.removeprefix("last ")) in _WEEKDAYS:
        days = (today.weekday() - _WEEKDAYS.index(weekday)) % 7
        return today - timedelta(days=days or (7 if weekday != text else 0))
    if (numbers := _DAY_AND_MONTH.fullmatch(text)) and numbers[2] != ".":
        formats = (f"%d{numbers[2]}%m{numbers[2]}%Y", f"%m{numbers[2]}%d{numbers[2]}%Y")
        days_meant = sorted({day for each in formats if (day := _parsed(text, each))})
        if len(days_meant) > 1:
            raise ValueError(
                f"{text} may be {days_meant[0]} or {days_meant[1]}. Write one of those."
            )
        return days_meant[0] if days_meant else None
    words = re.sub(r"(?<=[0-9])(?:st|nd|rd|th)\b|,", "", text)
    if day := _parsed(words, *_NUMERIC, *_WORDED):
        return day
    # A day without a year is the latest one that has begun.
    recent = (_parsed(f"{words} {year}", *_WORDED) for year in (today.year, today.year - 1))
    return next((day for day in recent if day and day <= today), None)


def _parsed(text: str, *formats: str) -> date | None:
    for each in formats:
        with suppress(ValueError):
            return datetime.strptime(text, each).replace(tzinfo=UTC).date()
    return None


def _zone(name: str) -> tzinfo:
    if "/" not in name:
        return UTC
    if name not in _zones():
        raise ValueError(f"There is no time zone {quote(name)}. Use a name like Europe/Berlin.")
    return ZoneInfo(_zones()[name])


@cache
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}
