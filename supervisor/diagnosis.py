"""Says in a sentence why a process ended."""

import errno
import re
import signal
from collections.abc import Iterable, Sequence
from pathlib import Path

from supervisor import landlock
from supervisor.ports import holder_of
from supervisor.spec import Cause, Component, Launch

_PORT_TAKEN = re.compile(r"address already in use|EADDRINUSE|FAILED TO BIND TO PORT", re.IGNORECASE)
_OUT_OF_MEMORY = re.compile(r"\bMemoryError\b|OutOfMemoryError|heap out of memory|bad_alloc|Cannot allocate memory")
_DISK_FULL = re.compile(r"No space left on device|ENOSPC")
_DENIED = re.compile(r"Permission denied|EACCES|AccessDeniedException")
_ERROR_LINE = re.compile(r"[\w.]*(Error|Exception)\b")
_PORT_IN_LOG = re.compile(r"(?::|[Pp]ort |', )(\d{3,5})\b")
_LAST_WORDS = 20  # general patterns count only this near the end
_OOM_COUNTERS = ("/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control", "/proc/vmstat")
_INCURABLE = (errno.ENOENT, errno.EACCES, errno.ENOEXEC, errno.ENOTDIR, errno.E2BIG, None)


def oom_kills() -> int:
    """How many processes the kernel has killed for want of memory."""
    for counter in _OOM_COUNTERS:
        try:
            if match := re.search(rb"^oom_kill (\d+)", Path(counter).read_bytes(), re.MULTILINE):
                return int(match[1])
        except OSError:
            continue
    return 0


def explain_refusal(launch: Launch, error: OSError) -> Cause:
    """Why a command could not be started at all."""
    program = launch.command[0]
    if launch.cwd and error.filename == str(launch.cwd):
        return Cause(f"Cannot enter its folder {launch.cwd}: {error.strerror}. Create it, or correct cwd.", True)
    if error.errno == errno.ENOENT:
        return Cause(f"The program {program} was not found. Install it, or correct the command.", True)
    if error.errno in _INCURABLE:
        return Cause(f"Cannot run {program}: {error.strerror}. Make it executable, or correct the command.", True)
    return Cause(f"Cannot start {program}: {error.strerror}.")


def explain_exit(
    spec: Component, launch: Launch, code: int | None, lines: Sequence[str], oom_before: int, seen: Cause | None = None
) -> Cause:
    """`seen` is the cause that the component's watcher found."""
    if code is None:
        return Cause("It was stopped because the keeper process, its parent, ended.")
    if code in (-signal.SIGKILL, 128 + signal.SIGKILL) and oom_kills() > oom_before:
        return Cause("The kernel killed it (SIGKILL): out of memory. Run less beside it, or give the machine more.")
    # What was ended from outside was not ended by anything in its log.
    if code not in (-signal.SIGKILL, -signal.SIGTERM) and (cause := seen or _from_log(spec, launch, lines)):
        return cause
    if code < 0:
        return Cause(f"It was killed by {_signal_name(-code)}.")
    evidence = _evidence(lines[-_LAST_WORDS:]) + explain_denial(launch, lines[-_LAST_WORDS:])
    if code == 127:
        return Cause(f"A program that it runs was not found (exit code 127). Install that program.{evidence}", True)
    return Cause(f"It exited with code {code}{', though nobody asked it to stop' if code == 0 else ''}.{evidence}")


def explain_denial(launch: Launch, lines: Iterable[str]) -> str:
    """A sentence to add if its confinement may be why it failed."""
    if not (launch.confinement and landlock.version() and any(map(_DENIED.search, lines))):
        return ""
    folders = ", ".join(map(str, launch.confinement.writes))
    return f" It is confined to {folders}, $HOME and $TMPDIR. In the YAML file, a component's `folders` adds others."


def _evidence(lines: Sequence[str]) -> str:
    """The error line of a stack trace says more than the trace's last line."""
    said = [line.strip() for line in lines if line.strip()]
    errors = [line for line in said if _ERROR_LINE.match(line)]
    return f" It last said “{(errors or said)[-1][:300]}”." if said else ""


def _from_log(spec: Component, launch: Launch, lines: Sequence[str]) -> Cause | None:
    for diagnosis in spec.diagnoses:
        if match := next(filter(None, map(diagnosis.pattern.search, reversed(lines))), None):
            return Cause(diagnosis.cause(match) if callable(diagnosis.cause) else diagnosis.cause, diagnosis.blocks)
    last_words = "\n".join(lines[-_LAST_WORDS:])
    if _PORT_TAKEN.search(last_words):
        logged = [port for line in lines if _PORT_TAKEN.search(line) for port in _PORT_IN_LOG.findall(line)]
        configured = re.findall(r"\b\d{2,5}\b", " ".join([*map(str, launch.command[1:]), *launch.env.values()]))
        return _port_taken([*map(int, logged), *spec.ports], map(int, configured[:20]))
    if _OUT_OF_MEMORY.search(last_words):
        return Cause("It ran out of memory. Give it more, or run less beside it.")
    if _DISK_FULL.search(last_words):
        return Cause("The disk is full. Free some space.")
    return None


def _port_taken(likely: Sequence[int], possible: Iterable[int]) -> Cause:
    fix = "Stop that program, or choose another port."
    for port in dict.fromkeys([*likely, *possible]):
        if holder := holder_of(port):
            return Cause(f"Port {port} is already in use by {holder}. {fix}")
    return Cause(f"{f'Port {likely[0]}' if likely else 'Its port'} is already in use by another program. {fix}")


def _signal_name(number: int) -> str:
    try:
        return f"{signal.Signals(number).name} (signal {number})"
    except ValueError:
        return f"signal {number}"
