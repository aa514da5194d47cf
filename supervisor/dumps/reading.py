"""Says in a sentence where a process is, from its stack dump or from the kernel."""

import re
from collections.abc import Sequence

THREADS_NAMED = 3

_JAVA_FRAME = re.compile(r"^\s+at (?:[^\s(]*/)?([^\s(]+)\(([^)]*)\)", re.MULTILINE)
_JAVA_CPU = re.compile(r"cpu=(\d+)")
_JAVA_LIBRARY = ("java.", "javax.", "jdk.", "sun.")
_PYTHON_FRAME = re.compile(r'^  File "(.*)", line (\d+) in (.+)', re.MULTILINE)
_PYTHON_LIBRARY = re.compile(r"/python3[.\d]*t?/|^<frozen ")
_NODE_FRAME = re.compile(r"^    at (.+?) \((.*)\)$", re.MULTILINE)
_NODE_LIBRARY = re.compile(r"^node:|/node_modules/")
# Parts of the names of the kernel functions in which a thread sleeps.
_KERNEL_WAITS = {
    "futex": "waiting for a lock or for another thread",
    "nanosleep": "sleeping",
    "pipe_write": "waiting for its output to be read",
    "pipe": "waiting for input",
    "do_wait": "waiting for a child process",
    "poll": "waiting for input or for the network",
    "select": "waiting for input or for the network",
    "accept": "waiting for a connection",
    "wait_woken": "waiting for the network",
    "unix_stream": "waiting for another process",
    "lock_inode": "waiting for a file lock",
}


def where_in_java(dump: str) -> str:
    """Names the program's own threads, those that wait for a lock first and then the busiest."""
    threads = []
    for block in dump.split("\nFound one Java-level deadlock")[0].split('\n"')[1:]:
        name, _, heading = block.partition("\n")[0].rpartition('" ')
        frames = [frame for frame in _JAVA_FRAME.findall(block) if not frame[0].startswith(_JAVA_LIBRARY)]
        blocked, cpu = "State: BLOCKED" in block, _JAVA_CPU.search(heading)
        if frames:
            rank = (not blocked, " daemon " in heading, -int(cpu[1]) if cpu else 0)
            verb = "waits for a lock in" if blocked else "is in"
            threads.append((rank, f"The thread “{name}” {verb} {_place(*frames[0])}."))
    deadlock = ["Its threads are deadlocked."] if "Java-level deadlock" in dump else []
    return " ".join(deadlock + [sentence for _, sentence in sorted(threads)[:THREADS_NAMED]])


def where_in_python(dump: str) -> str:
    sentences = []
    for index, block in enumerate(reversed(dump.strip().split("\n\n"))):  # the main thread is printed last
        frames = [(function, f"{file}:{line}") for file, line, function in _PYTHON_FRAME.findall(block)]
        if frames:
            sentences.append(f"{'Another' if index else 'Its main'} thread is in {_own(frames, _PYTHON_LIBRARY)}.")
    return " ".join(list(dict.fromkeys(sentences))[:THREADS_NAMED])


def where_in_node(dump: str) -> str:
    """With no frames, the hook's answer is itself a sentence."""
    frames = _NODE_FRAME.findall(dump)
    if len(frames) == 1 and frames[0][1].startswith("node:"):  # it was paused as the next event woke it
        return "Its event loop is idle, waiting for an event."
    return f"Its main thread is in {_own(frames, _NODE_LIBRARY)}." if frames else dump


def where_in_kernel(function: str) -> str:
    return next((f"It is {words}." for part, words in _KERNEL_WAITS.items() if part in function), "")


def _own(frames: Sequence[tuple[str, str]], library: re.Pattern[str]) -> str:
    """The innermost frame of the program's own code, which says more than the library call that it made."""
    own = next((frame for frame in frames if not library.search(frame[1])), frames[0])
    return _place(*own) + ("" if own is frames[0] else f", calling {frames[0][0]}")


def _place(function: str, location: str) -> str:
    return f"{function} ({location.rpartition('/')[2]})"
