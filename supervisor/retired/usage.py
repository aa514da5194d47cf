"""The day of CPU and memory that the sampler used to keep, now read from the history."""

import time

from supervisor.history.database import Database
from supervisor.history.queries import Queries
from supervisor.usage import Usage, UsageSampler

POINT_SECONDS = 30
POINTS_KEPT = 25 * 3600 // POINT_SECONDS


def history(sampler: UsageSampler, name: str) -> list[Usage]:
    recent, stored = sampler.recent(name), Queries(Database(sampler._keeper._folder / "history.sqlite"))
    end = recent[0].time if recent else time.time()
    cpu, memory = (stored.series(f"{name}/{what}", end - 86_000, end)[0] for what in ("cpu", "memory"))
    return [Usage(one.time, one.mean, other.peak) for one, other in zip(cpu, memory, strict=False)] + recent
