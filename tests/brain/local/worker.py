"""A real worker process, without a supervisor or a panel."""

import json
import os
import subprocess
import sys

import requests

from brain.local.api import SETTINGS_VARIABLE, TOKEN_VARIABLE
from brain.local.settings import LocalSettings
from stacks.brain import TUNING
from tests.support.panel import ROOT
from tests.support.random_models import END_TOKEN
from tests.support.waiting import free_port, wait_for

NEVER_END = {"logit_bias": {END_TOKEN: -100}}


def config(**settings):
    """A model is off unless it is given; one thread suits tiny models and a loaded machine."""
    off = {name: {"enabled": False} for name in ("main", "aux", "embed")}
    return LocalSettings(**{"server_only": False, "threads": 1, **off, **settings}).worker_config()


def conversation(user, system=None):
    return [*([{"role": "system", "content": system}] if system else []), {"role": "user", "content": user}]


def events(response):
    lines = (line[6:] for line in response.iter_lines(chunk_size=None) if line)
    return ("[DONE]" if line == b"[DONE]" else json.loads(line) for line in lines)


class Worker:
    def __init__(self, folder, *, memory_limit=8 << 30, env=None, **settings):
        self.folder, self.port = folder, free_port()
        self._env = {
            **os.environ,
            **TUNING,
            **(env or {}),
            SETTINGS_VARIABLE: config(**settings),
            TOKEN_VARIABLE: "key",
        }
        self._arguments = ["--port", str(self.port), "--folder", folder, "--memory-limit", str(memory_limit)]
        folder.mkdir(parents=True, exist_ok=True)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait()

    def start(self):
        with (self.folder / "log").open("ab") as log:
            command = [sys.executable, "-m", "brain.local", *self._arguments]
            self.process = subprocess.Popen(command, cwd=ROOT, env=self._env, stdout=log, stderr=log)
        wait_for(self._serves, 120, self.log)
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def log(self):
        return (self.folder / "log").read_text()

    def request(self, method, path, **options):
        options = {"headers": {"Authorization": "Bearer key"}, "timeout": 240, **options}
        return requests.request(method, f"http://127.0.0.1:{self.port}{path}", **options)

    def status(self):
        return self.request("GET", "/v1/status").json()

    def model(self, name):
        return next(model for model in self.status()["models"] if model["name"] == name)

    def wait_for_state(self, name, state):
        wait_for(lambda: self.model(name)["state"] == state, 120, self.log)
        return self.model(name)

    def post_chat(self, messages, **fields):
        messages = conversation(messages) if isinstance(messages, str) else messages
        body = {"model": "main", "messages": messages, "temperature": 0, "max_tokens": 8, **fields}
        return self.request("POST", "/v1/chat/completions", json=body, stream=body.get("stream", False))

    def chat(self, messages, **fields):
        response = self.post_chat(messages, **fields)
        assert response.status_code == 200, response.text + self.log()
        return list(events(response)) if fields.get("stream") else response.json()

    def text(self, messages, **fields):
        return self.chat(messages, **fields)["choices"][0]["message"]["content"]

    def embed(self, texts, model="embed"):
        return self.request("POST", "/v1/embeddings", json={"model": model, "input": texts})

    def _serves(self):
        assert self.process.poll() is None, self.log()
        try:
            return self.request("GET", "/health").ok
        except requests.ConnectionError:
            return False
