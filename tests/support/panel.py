"""A real panel in a process of its own, for tests and benchmarks."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import requests
import yaml

from supervisor.environment import child_environment
from supervisor.spec import Launch
from tests.support.waiting import free_port, wait_for

ROOT = Path(__file__).resolve().parents[2]
TEST_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "craftdeck-tests"
# Spread this into a configuration for a panel with no server, gate or bot.
NO_GAME = {"minecraft": {"enabled": False}, "relays": {}, "bots": {}}


class Panel:
    """`config` is the YAML file, as text or data; None gives the default components."""

    def __init__(self, folder, config=None, *, env=None, command=None, **popen_options):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.data = self.folder / "data"
        self.env = {
            **child_environment(os.environ, Launch((), downloads=True)),
            "PORT": str(free_port()),
            "MINECRAFT_PORT": str(free_port()),
            "CRAFTDECK_DATA": str(self.data),
            "CRAFTDECK_CACHE": str(TEST_CACHE),
            **{key: str(value) for key, value in (env or {}).items()},
        }
        if config is not None:
            text = config if isinstance(config, str) else yaml.safe_dump(config, sort_keys=False)
            (self.folder / "craftdeck.yaml").write_text(text)
        self.port, self.game_port = int(self.env["PORT"]), int(self.env["MINECRAFT_PORT"])
        self.url = f"http://127.0.0.1:{self.port}"
        self.process = None
        self._command = command or [sys.executable, ROOT / "app.py"]
        self._popen_options = popen_options

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def launch(self):
        with (self.folder / "panel.out").open("ab") as output:
            options = {"cwd": self.folder, "stdin": subprocess.DEVNULL, **self._popen_options}
            self.process = subprocess.Popen(self._command, env=self.env, stdout=output, stderr=output, **options)
        return self

    def start(self, timeout=180):
        """Also starts it again after `stop` or `kill`, on the same ports and data."""
        self.launch()
        try:
            wait_for(self._serves, timeout, self.output)
        except BaseException:
            self.stop()
            raise
        return self

    def stop(self):
        if self.process and self.process.poll() is None:
            self.process.terminate()
            self.process.send_signal(signal.SIGCONT)
            try:
                self.process.wait(120)
            finally:
                self.kill()
        return self.process and self.process.returncode

    def kill(self):
        self.process.kill()
        self.process.wait()

    def output(self):
        return (self.folder / "panel.out").read_text(errors="replace")

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def request(self, method, path, **options):
        """As the operator, unless `headers` is given."""
        password = self.env.get("PANEL_PASSWORD")
        options.setdefault("headers", {"Authorization": f"Bearer {password}"} if password else {})
        return requests.request(method, self.url + path, **{"timeout": 60, **options})

    def get(self, path, **options):
        return self.request("GET", path, **options)

    def post(self, path, **options):
        return self.request("POST", path, **options)

    def status(self, name):
        return self.get(f"/{name}/status").json()

    def log(self, name, lines=200):
        return self.get(f"/{name}/log", params={"lines": lines}).json()["log"]

    def wait_for_state(self, name, state, timeout=120, other_than_pid=None):
        def reached():
            status = self.status(name)
            replaced = other_than_pid is None or status.get("pid") != other_than_pid  # it may not be listed yet
            return status if status.get("state") == state and replaced else None

        return wait_for(reached, timeout, lambda: f"{name} {state}: {self.status(name)}\n{self.log(name, 30)}")

    def _serves(self):
        assert self.process.poll() is None, f"the panel exited with {self.process.returncode}:\n{self.output()}"
        try:
            return self.get("/health", timeout=5).ok
        except requests.RequestException:
            return False
