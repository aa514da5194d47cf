"""Runs one process's readiness and health checks, each on a thread of its own."""

import threading
import time
from collections.abc import Callable

from supervisor.spec import Check, Health, Run

READY_CHECK_TIMEOUT = 5
LONGEST_STARVING = 600  # for so many seconds, failed checks may be put down to a lack of CPU
_LONGEST_TIMEOUT = 60


class Monitor:
    def __init__(
        self,
        name: str,
        run: Run,
        on_unhealthy: Callable[[str, float], None],
        cpu_waits: Callable[[], dict[int, float]],
    ) -> None:
        """`cpu_waits` gives the seconds for which each of its threads has waited for a core."""
        self.degraded = False
        self.last_good_at: float | None = None
        self.failing: dict[int, str] = {}  # the latest error of each check that is failing now
        self._name = name
        self._run = run
        self._on_unhealthy = on_unhealthy
        self._cpu_waits = cpu_waits
        self._over = threading.Event()

    def await_ready(self, check: Check) -> None:
        self._start(self._poll_until_ready, check)

    def watch(self, checks: tuple[Health, ...]) -> None:
        for index, health in enumerate(checks):
            self._start(self._keep_checking, index, health)

    def close(self) -> None:
        self._over.set()

    def _start(self, target: Callable[..., None], *arguments: object) -> None:
        threading.Thread(target=target, args=arguments, name=f"check-{self._name}", daemon=True).start()

    def _poll_until_ready(self, check: Check) -> None:
        began = time.monotonic()
        while self._attempt(check, READY_CHECK_TIMEOUT) is not None:
            # Quick starts are noticed quickly, and slow ones are not pestered.
            if self._over.wait(min(0.5, 0.02 + (time.monotonic() - began) / 20)):
                return
        self._run.ready()

    def _keep_checking(self, index: int, health: Health) -> None:
        failures, good_at, due = 0, time.monotonic(), time.monotonic() + health.every
        timeout = usual_timeout = health.timeout or health.every
        while not self._over.wait(due - time.monotonic()):
            due = time.monotonic() + health.every
            error = self._attempt(health.check, timeout)
            if error is None or (self.degraded and not health.while_degraded):
                failures, good_at, timeout = 0, time.monotonic(), usual_timeout
                self.failing.pop(index, None)
                continue
            failures += 1
            self.failing[index] = error
            if failures == 1:
                since, waits = time.monotonic(), self._cpu_waits()
            if failures > 1 and self._is_starved(since, waits, health.failures * health.every):
                timeout = max(usual_timeout, min(2 * timeout, _LONGEST_TIMEOUT))
            elif failures >= health.failures:
                why = f"It stopped answering: its health check failed {failures} times in a row ({error})."
                self._on_unhealthy(why, time.monotonic() - good_at)
                return

    def _is_starved(self, since: float, waits: dict[int, float], allowance: float) -> bool:
        """A restart would only add to the load. One that spins is still replaced, once it has had its allowance."""
        passed = time.monotonic() - since
        waited = max((now - waits.get(thread, 0) for thread, now in self._cpu_waits().items()), default=0)
        return passed / 2 < waited and passed - waited < allowance and passed < LONGEST_STARVING

    def _attempt(self, check: Check, timeout: float) -> str | None:
        try:
            check(self._run, timeout)
        except Exception as error:
            return str(error).rstrip(".") or type(error).__name__
        self.last_good_at = time.monotonic()
        return None
