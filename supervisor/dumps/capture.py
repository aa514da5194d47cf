"""Takes the stacks of a process tree. A process is signalled only when it is known to handle that signal."""

import contextlib
import os
import re
import signal
import socket
import struct
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from supervisor.dumps.reading import where_in_java, where_in_kernel, where_in_node, where_in_python
from supervisor.spec import Launch
from supervisor.transcript import Transcript
from supervisor.unit import DUMP_SECONDS

MAX_PROCESSES = 8
MAX_CHARACTERS = 100_000  # of one process's dump
PYTHON_SIGNAL = 57  # a real-time signal, which leaves SIGUSR1 and SIGUSR2 to the program
SWITCH = "CRAFTDECK_STACKS"

_HOOKS = Path(__file__).resolve().with_name("hooks")
_NAME = "craftdeck-stacks"
_QUIET_SECONDS = 0.15  # a dump that has not grown for this long is complete
# The JVM prints its dump among the program's own output, which must still reach the log.
_JAVA_DUMP_LINE = re.compile(
    r'\s|$|"|\d{4}-\d\d-\d\d \d\d:\d\d:\d\d$|Full thread dump|Threads class SMR|_java_thread_list|0x[0-9a-f]+|\}$'
    r"|JNI global ref|Heap$|Found (one Java-level|\d+) deadlock|=+$|Java stack information"
)


@dataclass(frozen=True)
class StackDump:
    pid: int
    program: str
    where: str  # in a sentence; empty if nothing is known
    text: str = ""


def with_hooks(launch: Launch) -> Launch:
    """Has each Python and Node process of the tree load a hook at its start. Java needs none."""
    if launch.env.get(SWITCH, "").lower() in ("0", "off", "false", "no"):
        return launch
    hooks = {
        "PYTHONPATH": os.pathsep.join(filter(None, (str(_HOOKS), launch.env.get("PYTHONPATH")))),
        "NODE_OPTIONS": f'--require "{_HOOKS / "node.cjs"}" {launch.env.get("NODE_OPTIONS", "")}'.strip(),
    }
    return replace(launch, env={**launch.env, **hooks})


class Dumper:
    def __init__(self, transcript: Transcript, mask: Callable[[str], str]) -> None:
        self._transcript = transcript
        self._mask = mask
        self._lock = threading.Lock()  # two dumps at once would be mixed up
        self._java_lock = threading.Lock()  # and so would those of two JVMs that share an output

    def dump(self, pids: Sequence[int]) -> tuple[StackDump, ...]:
        """Takes at most DUMP_SECONDS. Processes with a stack come first."""
        deadline = time.monotonic() + DUMP_SECONDS
        with self._lock, ThreadPoolExecutor(MAX_PROCESSES, "stack-dump") as pool:
            found = pool.map(lambda pid: self._dump_one(pid, deadline), sorted(pids)[:MAX_PROCESSES])
            return tuple(sorted(filter(None, found), key=lambda dump: not dump.text))

    def _dump_one(self, pid: int, deadline: float) -> StackDump | None:
        folder, text, where = Path(f"/proc/{pid}"), "", ""
        try:
            status = dict(re.findall(r"^(\w+):\t(.*)", (folder / "status").read_text(errors="replace"), re.MULTILINE))
        except OSError:
            return None
        if status["State"][0] in "Tt":
            return StackDump(pid, status["Name"], "It is suspended by a signal, so it cannot give its stacks.")
        caught = {number for number in (signal.SIGQUIT, PYTHON_SIGNAL) if int(status["SigCgt"], 16) >> number - 1 & 1}
        with contextlib.suppress(OSError):
            where = where_in_kernel((folder / "wchan").read_text())
        with contextlib.suppress(OSError):  # it has ended, or keeps its part of /proc to itself
            if PYTHON_SIGNAL in caught and (text := _python(pid, deadline)):
                where = f"{where_in_python(text)} {where}".strip()
            elif signal.SIGQUIT in caught and b"/libjvm.so" in (folder / "maps").read_bytes():
                text = self._java(pid, deadline)
                where = where_in_java(text)  # the kernel speaks only of the launcher's thread
            elif text := _node(pid, deadline):
                where = where_in_node(text)
        return StackDump(pid, status["Name"], self._mask(where)[:1000], self._mask(text)[:MAX_CHARACTERS])

    def _java(self, pid: int, deadline: float) -> str:
        lines: list[str] = []

        def take(line: str) -> bool:
            if is_dump := bool(_JAVA_DUMP_LINE.match(line)):
                lines.append(line)
            return is_dump

        with self._java_lock, self._transcript.diverting(take):
            os.kill(pid, signal.SIGQUIT)
            _await_end(lambda: len(lines) * any(line.startswith("JNI global") for line in reversed(lines)), deadline)
        return "\n".join(lines).strip()


def _python(pid: int, deadline: float) -> str:
    wanted = f"/memfd:{_NAME}-{pid} (deleted)"
    link = next((link for link in Path(f"/proc/{pid}/fd").iterdir() if _target(link) == wanted), None)
    if not link:
        return ""
    with link.open("r+", errors="replace") as file:
        file.truncate(0)
        os.kill(pid, PYTHON_SIGNAL)
        _await_end(lambda: os.fstat(file.fileno()).st_size, deadline)
        return file.read(MAX_CHARACTERS * 10)  # the main thread comes last


def _target(link: Path) -> str:
    try:
        return str(link.readlink())
    except FileNotFoundError:  # closed meanwhile
        return ""


def _node(pid: int, deadline: float) -> str:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(max(0.01, deadline - time.monotonic()))
        connection.connect(f"\0{_NAME}-{pid}".ljust(108, "-"))
        peer, _, _ = struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
        if peer != pid:
            return ""
        with connection.makefile(errors="replace") as answer:
            return answer.read(MAX_CHARACTERS)


def _await_end(size: Callable[[], int], deadline: float) -> None:
    earlier = 0
    while time.monotonic() + _QUIET_SECONDS < deadline:
        time.sleep(_QUIET_SECONDS)
        if (now := size()) and now == earlier:
            return
        earlier = now
