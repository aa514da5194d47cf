"""Watches a component's process tree for a few seconds, and tells busy, idle, frozen and dead apart."""

import contextlib
import threading
import time
from dataclasses import dataclass, field, replace
from typing import Literal

import psutil

from common.errors import Refused
from common.units import MB
from supervisor.dumps.capture import StackDump
from supervisor.keeper import tree
from supervisor.loop import View
from supervisor.process import Process

MIN_SECONDS, MAX_SECONDS = 1, 30
BUSY_CPU_PERCENT = 5
BUSY_BYTES_A_SECOND = 1 << 16
MAX_AT_ONCE = 16  # each holds one of the web server's threads
_SAMPLE_SECONDS = 0.25
_SUSPENDED = {psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP}

Verdict = Literal["busy", "idle", "frozen", "dead"]

_slots = threading.Semaphore(MAX_AT_ONCE)


class TooManyProbes(Refused):
    status = 429


@dataclass(frozen=True)
class ProcessEvidence:
    pid: int
    name: str
    kernel_state: str
    cpu_seconds: float
    io_bytes: int
    memory_mb: float
    threads: int
    cpu_wait_seconds: float = 0  # its threads were ready to run, and had no core


@dataclass(frozen=True)
class Probe:
    name: str
    verdict: Verdict
    summary: str
    seconds: float = 0
    cpu_seconds: float = 0
    cpu_percent: float = 0
    io_bytes: int = 0
    memory_mb: float = 0
    threads: int = 0
    seconds_since_output: float | None = None
    seconds_since_good_check: float | None = None
    failing_checks: tuple[str, ...] = ()
    processes: tuple[ProcessEvidence, ...] = ()
    starved: bool = False  # it got less than half of the CPU that it wanted
    stacks: tuple[StackDump, ...] = ()
    time: float = field(default_factory=time.time)


def probe(view: View, seconds: float, stacks: bool = False) -> Probe:
    name, process = view.unit.name, view.process
    if not MIN_SECONDS <= seconds <= MAX_SECONDS:
        raise ValueError(f"A probe takes from {MIN_SECONDS} to {MAX_SECONDS} seconds.")
    if not process or not process.job:
        if view.unit.state.is_up:
            return Probe(name, "idle", "It runs elsewhere and answers its checks. There is no process here to sample.")
        return Probe(name, "dead", f"It has no process: it is {view.unit.state}. {view.unit.detail}")

    began = time.monotonic()
    samples = _sample_until(began + seconds, process)
    if not samples[-1]:
        return Probe(name, "dead", "Its processes ended while they were being sampled.")

    now = time.monotonic()
    processes = tuple(_since(samples[0].get(pid), last) for pid, last in samples[-1].items())
    cpu_seconds, io_bytes = sum(one.cpu_seconds for one in processes), sum(one.io_bytes for one in processes)
    cpu_percent = cpu_seconds / (now - began) * 100
    failing = tuple(process.monitor.failing.copy().values())
    verdict, summary = _judge(samples, cpu_percent, io_bytes / (now - began), failing)
    starved = _is_starved(samples, processes, now - began)
    if starved:
        summary = (
            f"It is starved: it wants the CPU, and gets only {cpu_percent:.0f}% of a core. Run less beside it."
            + (f" It fails its health check ({failing[0]})." if failing else "")
        )
        verdict = "frozen" if failing else "busy"
    dumps = process.stack_dumps() if stacks else ()
    summary = " ".join([summary, *[dump.where for dump in dumps if dump.where][:1]])
    output_at, good_at = process.transcript.last_output_at, process.monitor.last_good_at
    return Probe(
        name,
        verdict,
        summary,
        seconds=round(now - began, 2),
        cpu_seconds=round(cpu_seconds, 2),
        cpu_percent=round(cpu_percent, 1),
        io_bytes=io_bytes,
        memory_mb=round(sum(one.memory_mb for one in processes), 1),
        threads=sum(one.threads for one in processes),
        seconds_since_output=None if output_at is None else round(now - output_at, 1),
        seconds_since_good_check=None if good_at is None else round(now - good_at, 1),
        failing_checks=failing,
        processes=processes,
        starved=starved,
        stacks=dumps,
    )


def _is_starved(samples: list[dict[int, ProcessEvidence]], used: tuple[ProcessEvidence, ...], seconds: float) -> bool:
    if any(one.kernel_state in _SUSPENDED for one in used):
        return False
    for one in used:
        # The kernel adds a wait to its count only once the wait is over, so the longest waits show in the state alone.
        always_ready = all(one.pid in sample and sample[one.pid].kernel_state == "running" for sample in samples)
        waited = max(one.cpu_wait_seconds, seconds - one.cpu_seconds if always_ready else 0)
        if waited > max(one.cpu_seconds, seconds / 2):
            return True
    return False


def _judge(
    samples: list[dict[int, ProcessEvidence]], cpu_percent: float, io_rate: float, failing: tuple[str, ...]
) -> tuple[Verdict, str]:
    working = cpu_percent >= BUSY_CPU_PERCENT or io_rate >= BUSY_BYTES_A_SECOND
    for pid, last in samples[-1].items():
        if last.kernel_state in _SUSPENDED:
            return "frozen", f"The process {last.name} (pid {pid}) is suspended by a signal. Restart it."
        states = {sample[pid].kernel_state for sample in samples if pid in sample}
        if states == {psutil.STATUS_DISK_SLEEP} and not working:
            return "frozen", f"The process {last.name} (pid {pid}) is stuck waiting for a disk."
    if failing:
        manner = f"It spins at {cpu_percent:.0f}% of a core" if working else "It is doing nothing"
        return "frozen", f"{manner}, and fails its health check ({failing[0]}). Restart it, or wait for that to happen."
    if working:
        return (
            "busy",
            f"It is working: {cpu_percent:.0f}% of a core, and {io_rate / 1024:.0f} kB/s of input and output.",
        )
    return "idle", "It is alive and has little to do."


def _sample_until(end: float, process: Process) -> list[dict[int, ProcessEvidence]]:
    if not _slots.acquire(blocking=False):
        raise TooManyProbes(f"{MAX_AT_ONCE} probes are running already. Try again in a few seconds.")
    try:
        samples = [_sample(process.members())]
        while samples[-1] and (left := end - time.monotonic()) > 0:
            time.sleep(min(_SAMPLE_SECONDS, left))
            samples.append(_sample(process.members()))
        return samples
    finally:
        _slots.release()


def _sample(pids: list[int]) -> dict[int, ProcessEvidence]:
    sample = {}
    for pid in pids:
        with contextlib.suppress(psutil.Error):
            process, vitals = psutil.Process(pid), tree.vitals(pid)
            facts = process.as_dict(["name", "status", "io_counters", "num_threads"])
            io = facts["io_counters"]
            sample[pid] = ProcessEvidence(
                pid=pid,
                name=facts["name"],
                kernel_state=facts["status"],
                cpu_seconds=vitals.cpu_seconds,
                io_bytes=io.read_chars + io.write_chars if io else 0,
                memory_mb=round(vitals.memory / MB, 1),
                threads=facts["num_threads"],
                cpu_wait_seconds=sum(tree.cpu_waits([pid]).values()),
            )
    return sample


def _since(first: ProcessEvidence | None, last: ProcessEvidence) -> ProcessEvidence:
    """With the counters turned into what was used during the probe."""
    if first is None:
        return last
    cpu_seconds = round(max(0, last.cpu_seconds - first.cpu_seconds), 2)
    waited = round(max(0, last.cpu_wait_seconds - first.cpu_wait_seconds), 2)
    io_bytes = max(0, last.io_bytes - first.io_bytes)
    return replace(last, cpu_seconds=cpu_seconds, io_bytes=io_bytes, cpu_wait_seconds=waited)
