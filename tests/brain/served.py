"""A gateway behind its real routes and a real web server, without the rest of the panel."""

import json
import socket
import threading
from types import SimpleNamespace
from unittest.mock import Mock

import openai
import requests
import uvicorn
from fastapi import FastAPI

from brain.gateway import Gateway
from brain.routing.worker import Worker
from brain.settings import BrainSettings
from panel.api.brain import router
from panel.callers import ADMIN
from tests.support.waiting import wait_for

HELLO = [{"role": "user", "content": "Hello"}]
STOPPED = Worker("http://127.0.0.1:0", "worker-token", lambda: ("stopped", ""))


class Served:
    """A request's bearer token is taken as the caller's name."""

    def __init__(self, folder, worker=None, **settings):
        self.reports = []
        self.gateway = Gateway(folder, worker or STOPPED, lambda *report: self.reports.append(report))
        self.configure(**settings)
        app = FastAPI()
        app.include_router(router(SimpleNamespace(brain=self.gateway, supervisor=Mock(), stacks=Mock())))

        async def naming_callers(scope, receive, send):
            token = dict(scope["headers"]).get(b"authorization", b"Bearer anonymous").decode().removeprefix("Bearer ")
            await app({**scope, "user": ADMIN, "state": {"caller": token}}, receive, send)

        listener = socket.create_server(("127.0.0.1", 0))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.root = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.url = f"{self.root}/v1"
        config = uvicorn.Config(naming_callers, lifespan="off", log_config=None, timeout_graceful_shutdown=1)
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()
        wait_for(lambda: self._server.started)

    def configure(self, **settings):
        self.gateway.configure(BrainSettings(**settings), {})

    def close(self):
        if self._thread.is_alive():
            self.gateway.close()
            self._server.should_exit = True
            self._thread.join()

    def client(self, caller="api-key"):
        return openai.OpenAI(base_url=self.url, api_key=caller, max_retries=0, timeout=60)

    def post(self, path, body, caller="api-key", **options):
        headers = {"Authorization": f"Bearer {caller}", **options.pop("headers", {})}
        return requests.post(f"{self.url}/{path}", json=body, headers=headers, timeout=60, **options)

    def chat(self, caller="api-key", **fields):
        return self.post("chat/completions", {"model": "main", "messages": HELLO, **fields}, caller)

    def who_answers(self, caller="api-key", **fields):
        response = self.chat(caller, **fields)
        assert response.status_code == 200, response.text
        if not fields.get("stream"):
            return response.json()["choices"][0]["message"]["content"].removeprefix("I am ")
        *chunks, done = events_of(response)
        assert done == "[DONE]"
        return "".join(each["choices"][0]["delta"].get("content", "") for each in chunks).removeprefix("I am ")

    def begin_chat(self, caller="api-key", **fields):
        """Sends a request and returns its socket, which the test may close to walk away."""
        body = json.dumps({"model": "main", "messages": HELLO, **fields})
        return begin_request(self.url, caller, body)

    def status(self):
        return requests.get(f"{self.url}/status", timeout=60).json()

    def route(self, name):
        return next(route for route in self.status()["routes"] if route["name"] == name)


def begin_request(url, token, body):
    address = url.split("/")[2]
    connection = socket.create_connection(("127.0.0.1", int(address.split(":")[1])), timeout=120)
    head = f"Host: {address}\r\nAuthorization: Bearer {token}\r\nContent-Length: {len(body)}"
    connection.sendall(f"POST /v1/chat/completions HTTP/1.1\r\n{head}\r\n\r\n{body}".encode())
    return connection


def events_of(response):
    data = [line.removeprefix("data: ") for line in response.text.splitlines() if line.startswith("data: ")]
    return [item if item == "[DONE]" else json.loads(item) for item in data]


def error_of(response, status):
    assert response.status_code == status, response.text
    error = response.json()["error"]
    assert error.keys() == {"message", "type", "param", "code"}
    return error
