"""Runs the sandbox as a panel does, begins a backup or a restore, and is SIGKILLed in the middle of it.

Usage: python -m tests.stacks.backups.doomed DATA ACTION FUNCTION CALLS
It dies just after FUNCTION has returned CALLS times.
"""

import itertools
import os
import pkgutil
import signal
import sys
from pathlib import Path

from stacks.backups.areas import Area
from stacks.context import Context
from supervisor.core import Supervisor
from tests.stacks.minecraft.rig import Rig
from tests.support.panel import TEST_CACHE

BLOCK = "0 200 0"


def open_rig(data):
    return Rig(Context(Supervisor(data, os.environ), data, TEST_CACHE, 8 << 30, False, "", lambda _: ""), seed="1")


def place(rig, block):
    """False if that block was there already."""
    return "Changed" in rig.ask(f"setblock {BLOCK} {block}", "Changed the block", "Could not set")


def die_after(function, calls):
    owner_name, _, name = function.rpartition(".")
    owner = pkgutil.resolve_name(owner_name)
    real, count = getattr(owner, name), itertools.count(1)

    def doomed(*arguments, **options):
        result = real(*arguments, **options)
        if next(count) == calls:
            os.kill(os.getpid(), signal.SIGKILL)
        return result

    setattr(owner, name, doomed)


def main(data, action, function, calls):
    rig = open_rig(Path(data)).start()
    place(rig, "diamond_block")  # unsaved so far
    (rig.context.bot_memory / "scout" / "memory.json").write_text("diamond_block")
    [backup] = rig.backups.listing()
    die_after(function, int(calls))
    try:
        if action == "area":
            rig.backups.restore_part(backup.id, Area.parse("0,0,0,0", "overworld")).result()
        else:
            rig.back_up() if action == "backup" else rig.restore(backup)
    finally:
        rig.supervisor.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
