"""Sizes in bytes and times in seconds. Settings and messages mean these binary units by MB and GB."""

from datetime import UTC, datetime

MB = 1 << 20
GB = 1 << 30

HOUR = 3600
DAY = 24 * HOUR


def duration(seconds: float) -> str:
    minutes, hours, days = int(seconds // 60), int(seconds // 3600), int(seconds // 86_400)
    if days:
        return f"{days} d {hours % 24} h"
    if hours:
        return f"{hours} h {minutes % 60} min"
    return f"{minutes} min" if minutes else f"{seconds:.0f} s"


def seconds_of(moment: datetime) -> float:
    """Since the epoch. A time that names no zone is in UTC."""
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
