"""Reads cron lines and time zones, and works out when a schedule fires."""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from cronsim.explain import explain

from engine.errors import did_you_mean

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_FORM = (
    'A cron line has five fields: minute, hour, day of month, month and weekday, as "0 3 * * *".'
)
_NEVER = "This line never fires, since no date matches it."


@cache
def zone_names() -> list[str]:
    # `localtime` is whatever the machine is set to, so workers could disagree about it.
    return sorted(available_timezones() - {"localtime", "Factory"})


def checked_zone(name: str) -> str:
    """Return the zone's name as the time zone database spells it, or raise `ValueError`."""
    wanted = name.strip().replace(" ", "_").lower()
    if known := next((each for each in zone_names() if each.lower() == wanted), None):
        return known
    # Only a place is suggested: `EST` is six hours from `CEST`, and `Etc/GMT+2` is behind GMT.
    places = [each for each in zone_names() if "/" in each and not each.startswith("Etc/")]
    in_city = [each for each in places if each.lower().endswith(f"/{wanted}")]
    hint = f' Did you mean "{in_city[0]}"?' if in_city else did_you_mean(name, places)
    raise ValueError(f"Must be a time zone's name, such as Europe/Berlin or UTC.{hint}")


def checked_cron(line: str) -> str:
    """Return the line with single spaces, or raise `ValueError` if it is wrong or never fires."""
    line = " ".join(line.split())
    fields = _expanded(line).split()
    if len(fields) != 5:
        raise ValueError(_FORM)
    try:
        # cronsim calls the 30th of February a bad day, so the day is first read without its month.
        CronSim(" ".join([*fields[:3], "*", fields[4]]), datetime.now(UTC))
        CronSim(f"* * * {fields[3]} *", datetime.now(UTC))
    except CronSimError as error:
        raise ValueError(f"{error}. {_FORM}") from None
    try:
        next_time(line, "UTC", datetime.now(UTC))
    except (CronSimError, StopIteration):
        raise ValueError(_NEVER) from None
    return line


def in_words(line: str) -> str:
    return explain(_expanded(line))


def times_after(line: str, zone: str, moment: datetime) -> Iterator[datetime]:
    """Yield the line's times after the moment, in UTC and each once.

    Around a change of the clocks, cronsim can give a time that has passed, or one time twice.
    """
    for local in CronSim(_expanded(line), moment.astimezone(ZoneInfo(zone))):
        if local.astimezone(UTC) > moment:
            yield (moment := local.astimezone(UTC))


def next_time(line: str, zone: str, moment: datetime) -> datetime:
    return next(times_after(line, zone, moment))


def _expanded(line: str) -> str:
    return _SHORTHANDS.get(line.lower(), line)
