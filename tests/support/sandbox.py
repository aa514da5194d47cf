"""A real sandbox server and real mineflayer clients, for tests of anything that meets the game.

with SandboxServer(tmp_path) as server, Client(server.port, "Alex") as alex:  # any port: a gate's, a panel's
    alex.chat("hello")
    server.wait_for_line("<Alex> hello")
    server.command("give Alex apple 2", "Gave")
    alex.wait_for_items(apple=2)
"""

import functools
import json
import os
import re
import subprocess
import threading
from pathlib import Path

from common.errors import InstallFailed
from stacks.node import node_script
from stacks.sandbox import sandbox_launch
from tests.support.panel import TEST_CACHE
from tests.support.waiting import free_port, wait_for

PREFIX = re.compile(r"\[\d\d:\d\d:\d\d\] \[Server thread/(?:INFO|WARN|ERROR)\]: ")


class DirectPreparation:
    """A Preparation with no supervisor behind it."""

    def __init__(self):
        self.steps = []

    def progress(self, text):
        self.steps.append(text)

    def log(self, text):
        self.steps.append(text)

    def run(self, launch, timeout=3600):
        environment = {**os.environ, **launch.env}
        done = subprocess.run(launch.command, cwd=launch.cwd, env=environment, capture_output=True, timeout=timeout)
        if done.returncode:
            raise InstallFailed(done.stderr.decode())
        return done.stdout.decode()

    read = run


@functools.cache
def node_launch(script):
    return node_script(script, cache=TEST_CACHE, preparation=DirectPreparation())


class Child:
    """A process whose output is gathered in `output`, and which is killed at the end of a `with` block."""

    def _spawn(self, launch, *arguments):
        self.output = []
        self.process = subprocess.Popen(
            [*launch.command, *arguments],
            cwd=launch.cwd,
            env={**os.environ, **launch.env},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        with self.process.stdout as lines:
            for line in lines:
                self.output.append(line.decode(errors="replace").removesuffix("\n"))

    def send(self, line):
        self.process.stdin.write((line if isinstance(line, bytes) else line.encode()) + b"\n")
        self.process.stdin.flush()

    def _wait(self, find, what, timeout):
        """Like wait_for, but gives up as soon as the process has ended."""

        def found():
            ended = not self._reader.is_alive()
            value = find()
            assert value or not ended, f"ended while waiting for {what}:\n{self._tail()}"
            return value

        return wait_for(found, timeout, lambda: f"{what}:\n{self._tail()}")

    def _tail(self):
        return "\n".join(self.output[-30:])

    def wait(self, timeout=60):
        """Its exit code, once all its output has been read."""
        code = self.process.wait(timeout)
        self._reader.join(timeout)
        return code

    def kill(self):
        self.process.kill()
        self.wait()
        self.process.stdin.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()


class SandboxServer(Child):
    """Starts at once in `folder`. Keywords are server.properties keys, with `_` for `-`."""

    def __init__(self, folder, *, ready=True, **properties):
        self.folder = Path(folder)
        properties = {"server_port": free_port(), "level_seed": 1, "view_distance": 2, **properties}
        self.port = properties["server_port"]
        self._launch = sandbox_launch(self.folder, TEST_CACHE, DirectPreparation())
        text = "".join(f"{key.replace('_', '-')}={value}\n" for key, value in properties.items())
        (self.folder / "server.properties").write_text(text, encoding="utf-8")
        self.start(ready=ready)

    def start(self, *, ready=True):
        """Also starts it again after `stop` or `kill`, with a new log."""
        self._spawn(self._launch)
        try:
            if ready:
                self.wait_for_line(r"Done \(")
        except BaseException:
            self.kill()
            raise

    @property
    def messages(self):
        """The log so far, without prefixes."""
        return [PREFIX.sub("", line, count=1) for line in self.output]

    def wait_for_line(self, pattern, after=0, timeout=60):
        """The first message, from index `after`, that starts with a match of `pattern`."""
        return self._wait(
            lambda: next((text for text in self.messages[after:] if re.match(pattern, text)), None), pattern, timeout
        )

    def command(self, line, answer="."):
        """Type a console line, and return the next message that starts with a match of `answer`."""
        before = len(self.output)
        self.send(line)
        return self.wait_for_line(answer, before)

    def stop(self):
        self.send("stop")
        code = self.wait()
        self.process.stdin.close()
        return code


class ScriptFailed(AssertionError):
    """The JavaScript given to `Client.run` threw."""


class Client(Child):
    """A mineflayer client. Unless `spawn` is false, it is in the world when the constructor returns."""

    def __init__(self, port, name="Alex", *, host="127.0.0.1", spawn=True):
        self.name = name
        self._spawn(node_launch(Path(__file__).with_name("sandbox_client.js")), host, str(port), name)
        try:
            if spawn:
                self._wait(lambda: self.events("spawn") or self.events("end"), "spawn", 60)
                assert self.events("spawn"), f"{name} did not get in:\n{self._tail()}"
        except BaseException:
            self.kill()
            raise

    def _messages(self, after=0):
        return [json.loads(line) for line in self.output[after:] if line.startswith('{"')]

    def events(self, kind):
        """The texts so far of `spawn`, `death`, `message`, `kicked`, `error` or `end`."""
        return [message["text"] for message in self._messages() if message.get("event") == kind]

    def wait_for_event(self, kind, containing="", timeout=60):
        found = self._wait(lambda: [text for text in self.events(kind) if containing in text], kind, timeout)
        return found[0]

    def run(self, script, timeout=60):
        """Run the body of an async function, with `bot`, `at(x, y, z)`, `id(item)`, `until(test)` and `require`."""
        before = len(self.output)
        self.send(json.dumps(script))
        answer = self._wait(lambda: [m for m in self._messages(before) if "event" not in m], script, timeout)[0]
        if "failure" in answer:
            raise ScriptFailed(answer["failure"])
        return answer["value"]

    def chat(self, text):
        self.run(f"bot.chat({json.dumps(text)})")

    def position(self):
        """The block that its feet are in."""
        return tuple(self.run("return bot.entity.position.floored().toArray()"))

    def block(self, x, y, z):
        """The name of a block within its view, once the chunk has arrived."""
        return self.run(f"return (await until(() => bot.blockAt(at({x}, {y}, {z})))).name")

    def dig(self, x, y, z):
        self.run(f"await bot.dig(await until(() => bot.blockAt(at({x}, {y}, {z}))), true)")

    def inventory(self):
        """Item name -> count."""
        counts = {}
        for name, count in self.run("return bot.inventory.items().map(item => [item.name, item.count])"):
            counts[name] = counts.get(name, 0) + count
        return counts

    def wait_for_items(self, **counts):
        """Until it holds exactly so many of each of these."""

        def holds():
            held = self.inventory()
            return all(held.get(name, 0) == count for name, count in counts.items())

        wait_for(holds, 60, lambda: f"{counts} in {self.inventory()}")
