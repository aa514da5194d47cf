import threading
import time
from types import SimpleNamespace

import pytest

from brain.local.cores import Cores
from brain.local.inference import InferenceThread
from brain.local.settings import LocalSettings
from tests.support.waiting import wait_for

PATIENCE = 0.5


class OneStep:
    def __init__(self, work):
        self.work, self.done = work, False

    def has_work(self):
        return not self.done

    def step(self):
        try:
            self.work()
        finally:
            self.done = True


def run(work):
    thread, stepper = InferenceThread(PATIENCE, has_peers=False), OneStep(work)
    thread.post(lambda: thread.steppers.append(stepper))
    return thread, stepper


def test_a_step_that_hangs_is_a_stall_until_it_ends():
    release = threading.Event()
    thread, _ = run(release.wait)
    assert "done nothing" in wait_for(thread.stall)
    release.set()
    wait_for(lambda: not thread.stall())


def test_a_slow_step_and_an_idle_thread_are_not():
    deadline = time.monotonic() + 4 * PATIENCE

    def compute():
        while time.monotonic() < deadline:
            pass

    thread, _ = run(compute)
    assert wait_for(lambda: thread.stall() or time.monotonic() > deadline + 2 * PATIENCE) is True


def test_the_thread_outlives_a_step_that_fails():
    thread, stepper = run(lambda: 1 / 0)
    wait_for(lambda: stepper.done)
    served = threading.Event()
    thread.post(served.set)
    assert served.wait(30)


@pytest.fixture
def spend(monkeypatch):
    """Four cores. Call it to let some seconds pass, in which other programs keep some of the cores busy."""
    clock, times = SimpleNamespace(now=0), [SimpleNamespace(user=0, nice=0, system=0) for _ in range(4)]

    def spend(seconds, busy_cores):
        clock.now += seconds
        for core in times[:busy_cores]:
            core.user += seconds

    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(4))
    monkeypatch.setattr("brain.local.cores.cpu_budget", lambda: 4)
    monkeypatch.setattr("brain.local.cores.time", SimpleNamespace(monotonic=lambda: clock.now, process_time=lambda: 0))
    monkeypatch.setattr("psutil.cpu_times", lambda percpu: times)
    return spend


@pytest.mark.parametrize(("settings", "busy_cores", "threads"), [({}, 1, 3), ({}, 4, 1), ({"threads": 3}, 4, 3)])
def test_threads_give_way_to_busy_programs_unless_their_number_is_set(spend, settings, busy_cores, threads):
    cores = Cores(LocalSettings(**settings))
    cores.for_prompts()
    spend(1, busy_cores)
    assert (cores.for_answers(), cores.for_prompts()) == (threads, threads)
    spend(1, busy_cores=0)
    assert cores.for_answers() == settings.get("threads", 4)


def test_the_panels_own_start_takes_no_thread_from_the_first_prompt(spend):
    cores = Cores(LocalSettings())
    spend(5, busy_cores=1)
    assert cores.for_prompts() == 4
