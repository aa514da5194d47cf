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
from panel.settings.configuration import Configuration
from panel.settings.in_force import InForce, Proposal
from panel.settings.model import Document, Settings
from panel.settings.secrets import secrets_of
from panel.startup import after_listening, private_paths
from stacks import lasting
from stacks.assembly import STACKS, Draft, Stacks
from stacks.context import Context, Notice
from stacks.plan import Plan
from storage.service import Storage
from supervisor.boundary import exposure
from supervisor.core import SELF, Supervisor, UnknownComponent

ACTIONS = ("start", "stop", "restart", "kill")
STACK_ACTIONS = ("start", "stop", "restart")


class Deck:
    """A method that changes the settings raises SettingsError to refuse, and has then changed nothing."""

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
        self.supervisor = Supervisor(
            data, environment, self._incident_link, private=private, closed_port=closed_port, cache=configuration.cache
        )
        if before_starting:
            before_starting(settings)
        self.in_force = InForce(configuration, self.supervisor, self._draft, self._apply)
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
            load_settings=self.in_force.load_stored,
            retention_doubt=self.in_force.retention_doubt,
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

    @property
    def configuration(self) -> Configuration:
        return self.in_force.configuration

    @property
    def settings(self) -> Settings:
        return self.configuration.settings

    def act(self, action: str, *names: str) -> None:
        """`action` is one of ACTIONS."""
        supervisor = self.supervisor
        methods = (supervisor.start, supervisor.stop, supervisor.restart, supervisor.kill)
        dict(zip(ACTIONS, methods, strict=True))[action](*names)

    def members_of(self, stack: str) -> list[str]:
        if stack not in STACKS:
            raise UnknownComponent(f"There is no stack named {stack}. The stacks are: {', '.join(STACKS)}.")
        return [name for name, status in self.supervisor.statuses().items() if status.stack == stack]

    def plan(self, proposed: Configuration) -> Plan:
        """What adopting it would add, remove and restart."""
        return self.in_force.draft(proposed).plan

    def change(self, key: str, value: object, *, actor: str | None = None) -> None:
        """Set a dotted key, or remove it with None, and restart what that changes."""
        self.adopt(lambda current: current.with_change(key, value), actor=actor)

    def adopt(self, propose: Proposal, *, actor: str | None = None) -> None:
        """Put in force what `propose` makes of the configuration."""
        self.in_force.adopt(propose, actor)

    def reapply(self) -> None:
        """Plan and apply the same configuration, after something else that the stacks read has changed."""
        self.in_force.reapply()

    def undo(self, change_id: str, *, actor: str | None = None) -> None:
        """Take back the last change, which must be the one of this id."""
        self.in_force.undo(change_id, actor)

    def reread(self) -> Configuration:
        """What `reload` would put in force. It is refused if the panel's changes no longer fit."""
        return self.in_force.reread()[0]

    def replace_overlay(self, changes: Document, *, actor: str | None = None) -> None:
        """Make these the changes made in the panel, as when they are restored."""
        self.in_force.replace_overlay(changes, actor)

    def reload(self, *, actor: str | None = None) -> None:
        """Read the YAML file again."""
        self.in_force.reload(actor)

    def notices(self) -> list[Notice]:
        troubles = [
            *self.in_force.warnings(),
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
        self.in_force.load_stored()

    def _draft(self, settings: Settings) -> Draft:
        return self.stacks.draft(settings, self._brain_link.local(settings), settings.brain.reserved_memory())

    def _apply(self, configuration: Configuration, draft: Draft) -> None:
        settings = configuration.settings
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
