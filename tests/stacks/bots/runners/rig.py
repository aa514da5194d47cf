"""One runner under a real supervisor, with a scripted brain and only the facts of a server."""

import contextlib
import dataclasses
import json
import queue
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from pydantic import TypeAdapter

from common.backoff import Backoff
from stacks.bots.stack import BotStack
from stacks.context import ServerAccess
from stacks.install.setup import with_setup
from stacks.settings import BotSettings
from supervisor.spec import Component, Launch
from tests.support.waiting import free_port, wait_for

STANDINS = Path(__file__).with_name("standins")
NAME = "my-bot"


class Brain(ThreadingHTTPServer):
    """A runner's own probes are answered at once. The program's chats wait for `reply`; a number is an error status."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _BrainHandler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.missing = set()
        self.embedding_model = "first.gguf"
        self.chats = []  # the key and request of each of the program's chats
        self.waiting = queue.SimpleQueue()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        while not self.waiting.empty():
            self.reply(503)

    def reply(self, *answers):
        for answer in answers:
            self.waiting.get(timeout=30).put(answer)


class _BrainHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if request["model"] in self.server.missing:
            self._send(503, {"error": {"message": "Set BRAIN_BASE_URL."}})
        elif request["model"] == "thinker" and request.get("max_tokens", 2000) < 2000:
            text = "Could not finish the message because max_tokens or model output limit was reached."
            self._send(400, {"error": {"message": text}})
        elif self.path == "/v1/embeddings":
            self._send(200, {"model": self.server.embedding_model, "data": [{"embedding": [0.5, 0.5]}]})
        elif isinstance(answer := "OK" if "max_tokens" in request else self._scripted(request), int):
            self._send(answer, {"error": {"message": f"It went wrong with {answer}."}})
        else:
            self._send(200, {"choices": [{"message": {"content": answer}}]})

    def _scripted(self, request):
        self.server.chats.append((self.headers["Authorization"], request))
        self.server.waiting.put(answer := queue.SimpleQueue())
        return answer.get()

    def _send(self, status, content):
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(content).encode())

    def log_message(self, *_):
        pass


class Server:
    """What the runners ask of a MinecraftStack."""

    def __init__(self):
        self.access = ServerAccess("127.0.0.1", free_port(), "paper")
        self.release, self.online, self.in_world, self.operators = "1.19.4", False, ["my_bot"], []

    def version(self):
        return self.release

    def online_mode(self):
        return self.online

    def players(self):
        return self.in_world

    def grant_op(self, name):
        self.operators.append(name)

    def revoke_op(self, name):
        self.operators.remove(name)


class Rig:
    def __init__(self, context):
        self.context, self.supervisor = context, context.supervisor
        self.stack, self.server = BotStack(context), Server()
        self.workdir, self.memory = context.workdir(NAME), context.bot_memory / NAME
        self.workdir.mkdir(parents=True)

    def apply(self, check_every=None, **entry):
        settings = TypeAdapter(BotSettings).validate_python(entry)
        [bot] = self.stack.configure({NAME: settings}, server=self.server)
        bot = with_setup(bot, settings, None, self.context, self.context.data.parent)
        health = [dataclasses.replace(each, every=check_every or each.every, timeout=2) for each in bot.health]
        bot = dataclasses.replace(bot, health=tuple(health), backoff=Backoff(initial=100))
        self.supervisor.apply([Component("minecraft", "minecraft", Launch(("sleep", "600"))), bot])

    def status(self):
        return self.supervisor.status(NAME)

    def log(self):
        return self.supervisor.log(NAME)

    def type(self, line):
        self.supervisor.console(NAME, line)

    def reaches(self, state, detail=""):
        def arrived():
            status = self.status()
            return status if status.state == state and detail in status.detail else None

        return wait_for(arrived, 60, lambda: (self.status(), self.log()))

    def shows(self, **progress):
        wait_for(lambda: progress.items() <= self.status().published.get("progress", {}).items(), what=self.status)

    def passes_checks(self, count):
        monitor = self.supervisor.run_of(NAME).monitor
        for _ in range(count):
            passed = monitor.last_good_at
            wait_for(lambda passed=passed: monitor.last_good_at != passed, what=self.status)
