"""Everything that a running panel consists of, as its tabs and routes see it."""

import threading
from collections.abc import Callable
from functools import partial

from brain.budget import CHECK_CALLER
from brain.resources import memory_limit
from panel.access.identity import Access
from panel.bots_door import BotsDoor
from panel.brain_link import BrainLink
from panel.check.checker import Checker
from panel.history_series import Series
from panel.reporter import Reporter
from panel.settings.configurable import Configurable
from panel.settings.configuration import Configuration
from panel.settings.model import Settings
from panel.settings.secrets import secrets_of
from panel.startup import after_listening, private_paths
from stacks import lasting
from stacks.assembly import STACKS, Draft, Stacks
from stacks.context import Context, Notice
from storage.service import Storage
from supervisor.boundary import exposure
from supervisor.core import SELF, Supervisor, UnknownComponent

ACTIONS = ("start", "stop", "restart", "kill")
STACK_ACTIONS = ("start", "stop", "restart")


class Deck(Configurable):
    def __init__(
        self,
        configuration: Configuration,
        before_starting: Callable[[Settings], None] | None = None,
        listening: threading.Event | None = None,
    ) -> None:
        """Claims the data folder and starts the components. `before_starting` may refuse; bots await `listening`."""
        data, settings, environment = configuration.data, configuration.settings, configuration.sources.environment
        self._listening = listening
        self.bots_door = BotsDoor(settings.panel)
        private, closed_port = private_paths(configuration), self.bots_door.closed_port
        supervisor = Supervisor(
            data, environment, self._incident_link, private=private, closed_port=closed_port, cache=configuration.cache
        )
        if before_starting:
            before_starting(settings)
        super().__init__(configuration, supervisor)
        self._built = threading.Event()
        say = partial(self.supervisor.record, SELF)
        self.storage = Storage(settings.backups.folder, data, lasting.TABLE, say, self._restored)
        self.storage.start()
        self.access = Access(settings.panel, environment)
        self.context = Context(
            supervisor=self.supervisor,
            data=data,
            cache=configuration.cache,
            memory_limit=memory_limit(),
            in_space=configuration.in_space,
            brain_url=self.bots_door.brain_url,
            brain_token=self._bot_token,
            storage=self.storage,
            change_setting=self.change,
            load_settings=self._load_stored,
            retention_doubt=self._retention_doubt,
        )
        self.stacks = Stacks(self.context, configuration.sources.home)
        self._brain_link = BrainLink(self.context, self.stacks.phone_key)
        self.brain = self._brain_link.gateway
        self._series = Series(self.context, self.brain.usage)
        self._series.start()
        self.reporter = Reporter(
            self.context,
            self._series,
            self.stacks.minecraft.backups.safety,
            lambda: self.settings.alerts,
            self._address,
        )
        self.supervisor.events.load()
        self.checker = Checker(self.context, self.stacks.minecraft, self.brain, lambda: self.settings)
        self.supervisor.record(SELF, "The panel started.")
        self._read_state()
        self._built.set()
        self.checker.start()
        for warning in self.configuration.warnings:
            self.supervisor.record(SELF, f"Warning: {warning}")

    def act(self, action: str, *names: str) -> None:
        """`action` is one of ACTIONS."""
        {name: getattr(self.supervisor, name) for name in ACTIONS}[action](*names)

    def members_of(self, stack: str) -> list[str]:
        if stack not in STACKS:
            raise UnknownComponent(f"There is no stack named {stack}. The stacks are: {', '.join(STACKS)}.")
        return [name for name, status in self.supervisor.statuses().items() if status.stack == stack]

    def notices(self) -> list[Notice]:
        troubles = [
            *self._warnings(),
            exposure(),
            self.supervisor.history.trouble,
            *self.storage.problems(),
            *self.supervisor.alerts.troubles(),
            *list(self.supervisor.disk.troubles.values())[:1],
        ]
        return [
            *self.stacks.notices(),
            *self._series.notices,
            *(Notice("brain", text) for text in self.brain.troubles()),
            *(Notice("panel", text) for text in troubles if text),
        ]

    def close(self) -> None:
        self.storage.hurry()
        self.checker.interrupt()
        self.supervisor.stop_all()
        try:
            self.checker.close()
            self.stacks.close()
            self.brain.close()
            self.reporter.close()
            self._series.close()
            self.supervisor.history.close()
            self.supervisor.disk.flush()
            self.storage.close()
        finally:
            self.supervisor.record(SELF, "The panel stopped.")
            self.supervisor.close()
            self.bots_door.close()

    def _restored(self) -> None:
        """State has come back from the store since the start."""
        self._built.wait()
        self.supervisor.events.load()
        self._read_state()

    def _read_state(self) -> None:
        self.access.accounts.load()
        self.access.logins.load()
        self.supervisor.reload_desired_states()
        self.stacks.programs.load()
        self.brain.reload()
        self.reporter.load()
        self._load_stored()

    def _describe(self, settings: Settings) -> Draft:
        return self.stacks.draft(settings, self._brain_link.local(settings), settings.brain.reserved_memory())

    def _apply(self, configuration: Configuration, draft: Draft) -> None:
        self.configuration, settings = configuration, configuration.settings
        for secret in secrets_of(configuration):
            self.supervisor.mask(secret)
        components = self.stacks.apply(draft)
        self.access.keep_only_bots([*settings.bots, CHECK_CALLER])
        self.supervisor.alerts.configure(
            [url.get_secret_value() for url in settings.alerts.urls], settings.alerts.repeat_after
        )
        if self._listening:
            components = [after_listening(self._listening, spec) for spec in components]
        self.supervisor.apply(components)
        self._brain_link.configure(settings)

    def _incident_link(self, number: int) -> str:
        return f"{self._address()}#incident={number}"

    def _address(self) -> str:
        return f"{self.access.address}?login"

    def _bot_token(self, name: str) -> str:
        token = self.access.bot_token(name)
        self.supervisor.mask(token)
        return token
