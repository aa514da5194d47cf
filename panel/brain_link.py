"""Joins the brain's gateway to the supervisor, which runs its local worker and its phones."""

import secrets
from functools import partial

from pydantic import SecretStr

from brain.gateway import Gateway
from brain.routing.dispatch import TIMEOUT_ALONE
from brain.routing.route import Device
from brain.routing.worker import Worker
from brain.settings import RouteSettings
from panel.settings.model import Settings
from stacks.assembly import LocalBrain
from stacks.brain import NAME, brain_component
from stacks.context import Context
from stacks.phone.settings import PhoneSettings
from supervisor.core import UnknownComponent
from supervisor.ports import stable_port
from supervisor.status import State
from supervisor.unit import Alert


class BrainLink:
    def __init__(self, context: Context, phone_key: str) -> None:
        self._context, self._supervisor = context, context.supervisor
        self._phone_key = phone_key
        self._token = secrets.token_urlsafe(32)
        self._port = stable_port(context.data / "state" / "brain-port.json")
        worker = Worker(f"http://127.0.0.1:{self._port}/v1", self._token, partial(self._state_of, NAME))
        self.gateway = Gateway(context.data / "state", worker, self._record)
        for secret in (self._token, phone_key):
            self._supervisor.mask(secret)

    def local(self, settings: Settings) -> LocalBrain:
        if settings.brain.server_only:
            return None
        config = settings.brain.worker_config()
        return brain_component(self._context, config=config, port=self._port, token=self._token), settings.brain

    def configure(self, settings: Settings) -> None:
        phones = {name: self._device(name, phone) for name, phone in settings.phones.items()}
        self.gateway.configure(settings.brain, phones)

    def _device(self, name: str, phone: PhoneSettings) -> Device:
        route = RouteSettings(
            url=f"http://127.0.0.1:{phone.port}",
            api_key=SecretStr(self._phone_key),
            model=phone.model.stem,
            rank=phone.rank,
            images=False,
            concurrency=1,
            timeout=TIMEOUT_ALONE,  # a phone is slow, and the supervisor notices one that hangs
        )
        return Device(route, partial(self._state_of, name))

    def _state_of(self, name: str) -> tuple[str, str]:
        try:
            status = self._supervisor.status(name)
        except UnknownComponent:  # a request may outlast its component
            return State.STOPPED, ""
        return status.state, status.detail

    def _record(self, text: str, is_trouble: bool) -> None:
        self._supervisor.record(NAME, text, alert=is_trouble)
        if not is_trouble:
            self._supervisor.alerts.send(NAME, Alert.RECOVERED, text)
