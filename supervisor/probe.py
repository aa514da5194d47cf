"""Watches a component's process tree for a few seconds, and tells busy, idle, frozen and dead apart."""

import contextlib
import threading
import time
from dataclasses import dataclass, replace
from typing import Literal

import psutil

from supervisor.keeper import tree
from supervisor.loop import View

MIN_SECONDS, MAX_SECONDS = 1, 30
BUSY_CPU_PERCENT = 5
BUSY_BYTES_A_SECOND = 1 << 16
MAX_AT_ONCE = 16  # each holds one of the web server's threads
_SAMPLE_SECONDS = 0.25
_SUSPENDED = {psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP}

Verdict = Literal["busy", "idle", "frozen", "dead"]

_slots = threading.Semaphore(MAX_AT_ONCE)


class TooManyProbes(Exception):
    pass


@dataclass(frozen=True)
class ProcessEvidence:
    pid: int
    name: str
    kernel_state: str
    cpu_seconds: float
    io_bytes: int
    memory_mb: float
    threads: int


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


def probe(view: View, owner: int, seconds: float) -> Probe:
    name, process = view.unit.name, view.process
    if not MIN_SECONDS <= seconds <= MAX_SECONDS:
        raise ValueError(f"A probe takes from {MIN_SECONDS} to {MAX_SECONDS} seconds.")
    if not process or not process.job:
        if view.unit.state.is_up:
            return Probe(name, "idle", "It runs elsewhere and answers its checks. There is no process here to sample.")
        return Probe(name, "dead", f"It has no process: it is {view.unit.state}. {view.unit.detail}")

    began = time.monotonic()
    samples = _sample_until(began + seconds, owner, process.job.tag)
    if not samples[-1]:
        return Probe(name, "dead", "Its processes ended while they were being sampled.")

    now = time.monotonic()
    processes = tuple(_since(samples[0].get(pid), last) for pid, last in samples[-1].items())
    cpu_seconds, io_bytes = sum(one.cpu_seconds for one in processes), sum(one.io_bytes for one in processes)
    cpu_percent = cpu_seconds / (now - began) * 100
    failing = tuple(process.monitor.failing.copy().values())
    verdict, summary = _judge(samples, cpu_percent, io_bytes / (now - began), failing)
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
    )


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


def _sample_until(end: float, owner: int, tag: int) -> list[dict[int, ProcessEvidence]]:
    if not _slots.acquire(blocking=False):
        raise TooManyProbes(f"{MAX_AT_ONCE} probes are running already. Try again in a few seconds.")
    try:
        samples = [_sample(owner, tag)]
        while samples[-1] and (left := end - time.monotonic()) > 0:
            time.sleep(min(_SAMPLE_SECONDS, left))
            samples.append(_sample(owner, tag))
        return samples
    finally:
        _slots.release()


def _sample(owner: int, tag: int) -> dict[int, ProcessEvidence]:
    sample = {}
    for pid in tree.living(tree.tagged(owner).get(tag, ())):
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
                memory_mb=round(vitals.memory / 2**20, 1),
                threads=facts["num_threads"],
            )
    return sample


def _since(first: ProcessEvidence | None, last: ProcessEvidence) -> ProcessEvidence:
    """With the counters turned into what was used during the probe."""
    if first is None:
        return last
    cpu_seconds = round(max(0, last.cpu_seconds - first.cpu_seconds), 2)
    return replace(last, cpu_seconds=cpu_seconds, io_bytes=max(0, last.io_bytes - first.io_bytes))
