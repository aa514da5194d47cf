"""Faults to inflict on a running panel, and ways to see what they left behind."""

import contextlib
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from supervisor.keeper import tree
from tests.support.game import command, set_block
from tests.support.waiting import wait_for

FLOOD = (b"x" * 99 + b"\n") * 50_000 + b"\xff\x00" * 500_000 + b"\n"


def components(panel):
    return panel.get("/status").json()["components"]


def await_recovery(panel, timeout=420):
    """A bot that is stuck is degraded for three minutes before it is restarted."""

    def recovered():
        statuses = components(panel).values()
        return all(one["state"] == "running" and _is_awake(one["pid"]) for one in statuses)

    def trouble():
        down = [name for name, one in components(panel).items() if one["state"] != "running"]
        return "\n".join([panel.output()[-3000:], *(panel.log(name, 40) for name in down)])

    wait_for(recovered, timeout, trouble)


def _is_awake(pid):
    try:
        tree_of_it = [root := psutil.Process(pid), *root.children(recursive=True)]
        return all(process.status() not in ("stopped", "zombie") for process in tree_of_it)
    except psutil.NoSuchProcess:
        return False


def _victim(panel, rng):
    """A process of some component: the command itself, or a descendant such as a bot's body."""
    while True:
        name, status = rng.choice(wait_for(lambda: [item for item in components(panel).items() if item[1]["pid"]]))
        with contextlib.suppress(psutil.NoSuchProcess):
            root = psutil.Process(status["pid"])
            return name, rng.choice([root, *root.children(recursive=True)])


def kill(panel, rng):
    name, process = _victim(panel, rng)
    with contextlib.suppress(psutil.NoSuchProcess):
        process.kill()
        wait_for(lambda: not process.is_running() or process.status() == "zombie")
    return name


def freeze(panel, rng):
    await_recovery(panel)
    name, process = _victim(panel, rng)
    process.send_signal(signal.SIGSTOP)
    wait_for(lambda: not process.is_running(), 240, f"the frozen {name} is replaced")
    return name


def flood(panel, rng):
    name, process = _victim(panel, rng)
    with contextlib.suppress(OSError), Path(f"/proc/{process.pid}/fd/2").open("wb") as output:
        output.write(FLOOD)
    return name


def race_clicks(panel, rng):
    names = list(components(panel))
    clicks = [f"/{rng.choice(names)}/{rng.choice(['start', 'stop', 'restart', 'kill'])}" for _ in range(12)]
    with ThreadPoolExecutor(len(clicks)) as pool:
        assert {answer.status_code for answer in pool.map(panel.post, clicks)} == {202}
    for name in names:
        panel.post(f"/{name}/start")
    return "all"


def kill_keeper(panel, _):
    (keeper,) = wait_for(lambda: psutil.Process(panel.process.pid).children()[:1])
    keeper.kill()
    wait_for(lambda: not keeper.is_running())
    return "keeper"


def kill_panel(panel, _):
    panel.kill()
    panel.start()
    return "panel"


def save_a_block(panel, place):
    """False if the server went down first, as it may from a fault that is still taking effect."""
    try:
        set_block(panel, place, "gold_block", timeout=10)
        command(panel, "save-all flush", "Saved the game", timeout=10)
    except (AssertionError, OSError):
        return False
    return True


def processes_of(panel):
    """Found by their working folder and arguments too, so as not to rest on the supervisor's own tags."""
    found = {pid for pids in tree.tagged(tree.owner_of(panel.data / "state")).values() for pid in pids}
    for process in psutil.process_iter(["cwd", "cmdline"]):
        if str(panel.folder) in f"{process.info['cwd']} {process.info['cmdline']}":
            found.add(process.pid)
    return set(tree.living(found)) - {panel.process.pid}


def strays(panel):
    """Orphans and duplicates: processes that belong to no component's present command."""
    owned = {keeper.pid for keeper in psutil.Process(panel.process.pid).children()[:1]}
    for status in components(panel).values():
        with contextlib.suppress(psutil.NoSuchProcess):
            owned |= {status["pid"], *(child.pid for child in psutil.Process(status["pid"]).children(recursive=True))}
    return processes_of(panel) - owned
