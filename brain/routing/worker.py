"""The panel's view of the local worker."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import requests

from brain.errors import BrainError
from brain.local.api import ATTENTION_SECONDS, Attention, Loan, ModelStatus, WorkerStatus
from brain.protocol.bodies import Json
from brain.routing.failures import error_message, error_object

_UP = ("running", "degraded")
_LISTENING = ("starting", *_UP)
_WILL_NOT_COME = ("stopped", "blocked")
_CONTROL_SECONDS = 5
_REPORT_LIFETIME = 15

Standing = Literal["ready", "loading", "down"]


@dataclass(eq=False)
class Worker:
    """The methods that send it a request block. The rest read its last report, from any thread."""

    url: str  # ends with /v1
    token: str
    state: Callable[[], tuple[str, str]]  # its supervised state and the reason for it; must not block
    _report: WorkerStatus | None = None
    _reported_at: float = 0
    _reported_while_up: bool = False

    @property
    def may_listen(self) -> bool:
        return self.state()[0] in _LISTENING

    @property
    def report(self) -> WorkerStatus | None:
        fresh = time.monotonic() - self._reported_at < _REPORT_LIFETIME
        return self._report if fresh and self.may_listen else None

    def model(self, name: str) -> ModelStatus | None:
        report = self.report
        return next((model for model in report.models if model.name == name), None) if report else None

    def standing(self, name: str) -> Standing:
        """Whether a request for this model would be served, would have to wait, or would be refused."""
        state, _ = self.state()
        model = self.model(name)
        if state in _WILL_NOT_COME or (model and model.state == "failed"):
            return "down"
        if state not in _UP:
            return "ready" if model and model.state == "loaded" else "loading"
        # A report from before the worker became ready is older news than its readiness.
        busy = model and model.state in ("downloading", "loading") and (self._reported_while_up or not model.preload)
        return "loading" if busy else "ready"

    def trouble(self, name: str) -> str | None:
        model = self.model(name)
        return self.absence() or (model.error if model else None)

    def absence(self) -> str | None:
        """Why waiting for the worker is pointless, if it is."""
        state, detail = self.state()
        if state == "stopped":
            return "The local brain is stopped. Start the component brain."
        return f"The local brain is blocked: {detail}" if state == "blocked" else None

    def poll(self) -> None:
        was_up = self.state()[0] in _UP
        try:
            self._report = WorkerStatus.model_validate_json(self._send("GET", "status").content)
        except (BrainError, ValueError) as error:
            if isinstance(error.__cause__, requests.Timeout):
                return  # a busy worker keeps its last report for a while
            self._report = None
        self._reported_at, self._reported_while_up = time.monotonic(), was_up

    def act(self, name: str, action: Literal["load", "unload"]) -> None:
        self._send("POST", f"models/{name}/{action}")
        self.poll()

    def attention(self, request: Json, answer: str) -> Attention:
        """Blocks for as long as the model takes to read the request and its answer again."""
        body, timeout = {**request, "answer": answer}, ATTENTION_SECONDS + _CONTROL_SECONDS
        return Attention.model_validate_json(self._send("POST", "attention", body, timeout).content)

    def lend(self, name: str, loan: Loan | None) -> bool:
        """Pass on a peer's heartbeat or, with None, its leaving. True if the peer is new."""
        method, body = ("PUT", loan.model_dump()) if loan else ("DELETE", None)
        return self._send(method, f"peers/{name}", body).status_code == 201

    def _send(
        self, method: str, path: str, body: Json | None = None, timeout: float = _CONTROL_SECONDS
    ) -> requests.Response:
        try:
            if not self.may_listen:  # another program may have its port, and must not see the token
                raise requests.ConnectionError
            with requests.Session() as session:
                session.trust_env = False  # nor may a proxy
                headers = {"Authorization": f"Bearer {self.token}"}
                response = session.request(method, f"{self.url}/{path}", json=body, headers=headers, timeout=timeout)
        except requests.RequestException as error:
            raise BrainError(503, self.absence() or "The local brain is not up yet. Try again shortly.") from error
        if not response.ok:
            raise BrainError(response.status_code, error_message(error_object(response.text)))
        return response
