"""A Minecraft stack on a real supervisor, and worlds and archives to give it."""

import gzip
import threading
import zipfile
from dataclasses import replace

from stacks.kinds import Demands
from stacks.minecraft.stack import MinecraftStack
from stacks.settings import StackSettings
from tests.support.waiting import wait_for


class Rig:
    def __init__(self, context, **defaults):
        self.changes, self.loads, self.doubt = [], threading.Event(), None
        self.context = context = replace(
            context,
            change_setting=lambda *change: self.changes.append(change),
            load_settings=self.loads.set,
            retention_doubt=lambda: self.doubt,
        )
        self.supervisor = context.supervisor
        self.stack = MinecraftStack(context, context.data.parent)
        self.backups = self.stack.backups
        self._defaults = defaults

    def configure(self, *, backups=None, schedules=None, bots=(), others=(), run=True, support=None, **minecraft):
        settings = StackSettings(
            minecraft={**self._defaults, **minecraft},
            backups={"at_shutdown": False, "checkpoint_every": 0, **(backups or {})},
            schedules=schedules or {},
            bots={name: {} for name in bots},
        )
        demands = {name: Demands(0, versions) for name, versions in (support or {}).items()}
        plan = self.stack.plan(settings, 0, lambda _: demands)
        self.stack.apply(plan)
        components = plan.components
        if not run:
            components = [replace(spec, autostart=False) for spec in components]
        self.supervisor.apply([*components, *others])
        return self

    def start(self, **settings):
        self.configure(**settings).wait("running")
        return self

    def close(self):
        self.supervisor.stop_all()
        self.stack.close()

    @property
    def status(self):
        return self.supervisor.status("minecraft")

    @property
    def folder(self):
        return self.stack.folder.path

    @property
    def world(self):
        return self.stack.folder.world

    def log(self):
        return self.supervisor.log("minecraft", 1000)

    def wait(self, state, other_than_pid=None, name="minecraft"):
        def reached():
            status = self.supervisor.status(name)
            return status if status.state == state and (not other_than_pid or status.pid != other_than_pid) else None

        return wait_for(reached, 120, lambda: f"{state}: {self.supervisor.status(name)}\n{self.log()}")

    def wait_for_log(self, text):
        wait_for(lambda: text in self.log(), 60, self.log)

    def type(self, line):
        self.supervisor.console("minecraft", line)

    def ask(self, line, *replies):
        run = self.supervisor.run_of("minecraft")
        return run.ask(line, lambda text: any(reply in text for reply in replies), 60)

    def saving_was_on(self):
        return "already" in self.ask("save-on", "Saving is already turned on", "Automatic saving is now enabled")

    def back_up(self, reason="manual"):
        return self.backups.back_up(reason).result(120)

    def restore(self, backup):
        self.backups.restore(backup.id).result(120)

    def notice(self, button):
        return wait_for(lambda: next((each for each in self.stack.notices() if each.button == button), None))


def level_dat(version):
    name = version.encode()
    version_tag = b"\x0a\x00\x07Version\x03\x00\x02Id\x00\x00\x0e\x74\x08\x00\x04Name" + len(name).to_bytes(2) + name
    return gzip.compress(b"\x0a\x00\x00\x0a\x00\x04Data" + version_tag + b"\x00\x00\x00", mtime=0)


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def tree(folder):
    """Every file but those that the panel and the server keep for themselves."""
    own = ("craftdeck-world.json", "session.lock")
    files = (path for path in folder.rglob("*") if path.is_file() and path.name not in own)
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def write_zip(path, files, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def read_zip(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}
