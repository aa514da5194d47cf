"""Work that goes on after its request was answered, by an id that the caller can ask about."""

import uuid
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from common.errors import Refused
from panel.api.arguments import as_json
from panel.callers import Caller, Role

JOBS_REMEMBERED = 200


class UnknownJob(Refused):
    status = 404


class Jobs:
    def __init__(self, mask: Callable[[str], str]) -> None:
        self._mask = mask
        self._jobs: dict[str, tuple[Future[Any], Role]] = {}

    def add(self, future: Future[Any], role: Role) -> str:
        """`role` is the least that may read its outcome."""
        job = uuid.uuid4().hex
        self._jobs[job] = future, role
        for old in list(self._jobs)[:-JOBS_REMEMBERED]:
            self._jobs.pop(old, None)
        return job

    def find(self, job: str, caller: Caller) -> Future[Any]:
        if (found := self._jobs.get(job)) is None:
            raise UnknownJob("There is no such job. Jobs are forgotten when the panel restarts.")
        caller.require(found[1])
        return found[0]

    def status(self, job: str, caller: Caller) -> dict[str, Any]:
        future = self.find(job, caller)
        if not future.done():
            return {"state": "running"}
        if error := future.exception():
            return {"state": "failed", "detail": self._mask(str(error))}
        return {"state": "done", "result": as_json(future.result())}
