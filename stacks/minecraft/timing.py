"""Read intervals and cron lines."""

import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from apscheduler.triggers.base import BaseTrigger
from cronsim import CronSim, CronSimError

from common.errors import Invalid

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
    "@annually": "0 0 1 1 *",
}
_DAY = "|".join([*_WEEKDAYS, "0?[0-7]"])
_WEEKDAY_RANGE = re.compile(rf"(?<![^,])({_DAY})-({_DAY})(?:/([1-7]))?(?![^,])")
_LONG_NAME = re.compile(rf"\b({'|'.join(_WEEKDAYS)}|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]+")
_ADVICE = {
    "minute": "minutes are 0 to 59",
    "hour": "hours are 0 to 23",
    "day-of-month": "that day of the month never comes; use 1 to 31, or L for the last",
    "month": "months are 1 to 12, or jan to dec",
    "day-of-week": "that is no weekday; use 0 to 7, or sun to sat",
}


def interval_seconds(text: str) -> float:
    """`90s`, `30m`, `1h30m`, `2 days`. A bare number is seconds, as elsewhere in the configuration."""
    spelled = text.strip().lower()
    if re.fullmatch(r"\d+(\.\d+)?", spelled):
        spelled += "s"
    seconds = sum(float(number) * _UNITS[unit[0]] for number, unit in _PART.findall(spelled))
    if _PART.sub("", spelled) or not 1 <= seconds <= _LONGEST:
        raise Invalid(f"{text!r} is no interval from 1s to 366d; write one such as 30m, 6h or 1d")
    return seconds


class _CronTrigger(BaseTrigger):  # type: ignore[misc]
    """APScheduler's own counts weekdays from Monday, and treats summer time and days of the month unlike cron."""

    def __init__(self, line: str, zone: ZoneInfo) -> None:
        self._line, self._zone = line, zone

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime | None:
        after = (previous_fire_time or now - timedelta(microseconds=1)).astimezone(UTC)
        # In the hour that the end of summer time repeats, cronsim may give a time of the first pass.
        return next((time for time in CronSim(self._line, after.astimezone(self._zone)) if time > after), None)


def cron_trigger(line: str, timezone: str) -> BaseTrigger:
    try:
        zone = ZoneInfo(timezone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise Invalid(f"{timezone!r} is no time zone; write one such as UTC or Europe/Berlin") from None
    trigger = _CronTrigger(_for_cronsim(line), zone)
    try:
        if trigger.get_next_fire_time(None, datetime.now(UTC)):
            return trigger
        why = "that day never comes"
    except CronSimError as error:
        why = _ADVICE[str(error).removeprefix("Bad ")]
    raise Invalid(f"cannot read the cron line {line!r}: {why}")


def cron_in_words(line: str) -> str:
    """For a line that `cron_trigger` accepts."""
    return CronSim(_for_cronsim(line), datetime.now(UTC)).explain()


def _for_cronsim(line: str) -> str:
    """cronsim lacks shorthands, whole names, Quartz's ?, APScheduler's `last`, and ranges that pass Sunday."""
    fields = _SHORTHANDS.get(line.strip().lower(), line).lower().split()
    if len(fields) != 5:
        raise Invalid(f"{line!r} is not the five cron fields: minute, hour, day, month, weekday")
    *times, weekday = (_LONG_NAME.sub(r"\1", field).replace("?", "*").replace("last", "l") for field in fields)
    return " ".join([*times, _WEEKDAY_RANGE.sub(_unwrap, weekday)])


def _unwrap(days: re.Match[str]) -> str:
    """`fri-mon` as `5,6,0,1`."""
    first, last = (int(day) if day.isdecimal() else _WEEKDAYS.index(day) for day in days.group(1, 2))
    if first <= last:
        return days[0]
    return ",".join(str(day % 7) for day in range(first, last + 8, int(days[3] or 1)))
