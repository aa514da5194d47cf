"""Read intervals and cron lines."""

import re
from datetime import datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from apscheduler.triggers.base import BaseTrigger
from apscheduler.triggers.combining import OrTrigger
from apscheduler.triggers.cron import CronTrigger

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_PART = re.compile(
    r"(\d+(?:\.\d+)?)\s*(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?|w(?:eeks?)?)\s*"
)
_LONGEST = 366 * _UNITS["d"]
_WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


def interval_seconds(text: str) -> float:
    """`90s`, `30m`, `1h30m`, `2 days`. A bare number is seconds, as elsewhere in the configuration."""
    spelled = text.strip().lower()
    if re.fullmatch(r"\d+(\.\d+)?", spelled):
        spelled += "s"
    seconds = sum(float(number) * _UNITS[unit[0]] for number, unit in _PART.findall(spelled))
    if _PART.sub("", spelled) or not 1 <= seconds <= _LONGEST:
        raise ValueError(f"{text!r} is no interval from 1s to 366d; write one such as 30m, 6h or 1d")
    return seconds


def cron_trigger(line: str, timezone: str) -> BaseTrigger:
    """APScheduler's own reader counts weekdays from Monday, and wants day and weekday both to match. Cron does not."""
    try:
        zone = ZoneInfo(timezone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"{timezone!r} is no time zone; write one such as UTC or Europe/Berlin") from None
    fields = _SHORTHANDS.get(line.strip().lower(), line).lower().split()
    if len(fields) != 5:
        raise ValueError(f"{line!r} is not the five cron fields: minute, hour, day, month, weekday")
    minute, hour, day, month, weekday = fields

    def trigger(**days: str) -> BaseTrigger:
        return CronTrigger(minute=minute, hour=hour, month=month, timezone=zone, **days)

    try:
        names = _weekday_names(weekday)
        if day.startswith("*") or weekday.startswith("*"):
            chosen = trigger(day=day, day_of_week=names)
        else:
            chosen = OrTrigger([trigger(day=day), trigger(day_of_week=names)])
        if chosen.get_next_fire_time(None, datetime.now(zone)) is None:
            raise ValueError("that day never comes")
        return chosen
    except ValueError as error:
        raise ValueError(f"cannot read the cron line {line!r}: {error}") from None


def _weekday_names(field: str) -> str:
    days: set[int] = set()
    for part in field.split(","):
        found = re.fullmatch(r"(?:\*|(\w+)(?:-(\w+))?)(?:/([1-7]))?", part)
        if not found:
            raise ValueError(f"{part!r} is no weekday, range or step")
        start, end, step = found.groups()
        first = _weekday(start) if start else 0
        last = _weekday(end) if end else (first if start and not step else 7)
        if last < first:  # as in fri-sun
            last += 7
        days.update(day % 7 for day in range(first, last + 1, int(step or 1)))
    return ",".join(_WEEKDAYS[day] for day in sorted(days))


def _weekday(word: str) -> int:
    if word in _WEEKDAYS:
        return _WEEKDAYS.index(word)
    if word.isdecimal() and int(word) <= 7:
        return int(word)
    raise ValueError(f"{word!r} is no weekday; use 0 to 7, or sun to sat")
