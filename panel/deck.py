"""Everything that a running panel consists of, as its tabs and routes see it."""

import secrets
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from pydantic import SecretStr

from brain.gateway import Device, Gateway, Worker
from brain.resources import memory_limit
from brain.routing.dispatch import TIMEOUT_ALONE
from brain.settings import RouteSettings
from panel.access.identity import Access, local_url
from panel.history_series import Series
from panel.history_store import StoredHistory
from panel.settings.changes import MAX_UNDO, Undoable, summary
from panel.settings.configuration import Configuration
from panel.settings.keys import KeyStore
from panel.settings.model import Document, Settings, SettingsError
from panel.settings.overlay import require_readable, write_overlay
from panel.settings.secrets import secrets_of
from panel.startup import after_listening
from stacks.assembly import STACKS, LocalBrain, Stacks
from stacks.brain import brain_component
from stacks.context import Context, Notice
from stacks.phone.settings import PhoneSettings
from stacks.plan import Plan
from storage.service import Storage
from supervisor.core import SELF, Supervisor, UnknownComponent
from supervisor.ports import stable_port
from supervisor.status import State
from supervisor.unit import Alert

ACTIONS = ("start", "stop", "restart", "kill")
STACK_ACTIONS = ("start", "stop", "restart")


class Deck:
    def __init__(
        self,
        configuration: Configuration,
        before_starting: Callable[[Settings], None] | None = None,
        listening: threading.Event | None = None,
    ) -> None:
        """Claims the data folder and starts the components. `before_starting` may refuse; bots await `listening`."""
        self._listening = listening
        self.configuration = configuration
        self.supervisor = Supervisor(configuration.data, configuration.sources.environment)
        if before_starting:
            before_starting(self.settings)
        self.storage = Storage(self.settings.backups.folder, configuration.data, partial(self.supervisor.record, SELF))
        self.storage.start()
        self.access = Access(self.settings.panel, configuration.sources.environment)
        for part in (self.access.accounts, self.access.logins):
            self.storage.keep(part.file, part.load)
            part.load()
        self.context = Context(
            supervisor=self.supervisor,
            data=configuration.data,
            cache=configuration.cache,
            memory_limit=memory_limit(),
            in_space=configuration.in_space,
            brain_url=f"{local_url(self.settings.panel)}/v1",
            brain_token=self._bot_token,
            storage=self.storage,
        )
        self.stacks = Stacks(self.context, configuration.sources.home)
        self.stacks.minecraft.on_overlay_restored = self._load_overlay
        self.stacks.minecraft.remedies.change_setting = self.change
        self.stacks.minecraft.backups.doubt = self._retention_doubt
        self.brain = Gateway(configuration.data / "state", self._record_brain)
        self._series = Series(self.context, self.brain.usage)
        self._stored_history = StoredHistory(self.supervisor, self.storage.folder("history"))
        self.supervisor.history.sources.append(self._series.sample)
        hosts = self.access.space_hosts
        address = f"https://{hosts[0]}" if hosts else local_url(self.settings.panel)
        self.supervisor.incident_link = lambda number: f"{address}/?login#incident={number}"
        self._worker_token = secrets.token_urlsafe(32)
        self._worker_port = stable_port(configuration.data / "state" / "brain-port.json")
        self._overlay_trouble: str | None = None
        self._keys = KeyStore(configuration.data / "state" / "keys.json", self.settings.panel)
        self.undoable: deque[Undoable] = deque(maxlen=MAX_UNDO)
        self._changing = threading.RLock()
        self.supervisor.record(SELF, "The panel started.")
        self.storage.keep(configuration.data / "state" / "wishes.json", self.supervisor.reload_desired_states)
        self.supervisor.reload_desired_states()
        self.storage.keep(self._keys.file, self._load_overlay)
        self.storage.keep(self.context.overlay_file, self._load_overlay, clean=require_readable)
        self._load_overlay()
        for warning in self.configuration.warnings:
            self.supervisor.record(SELF, f"Warning: {warning}")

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
        """What adopting it would add, remove and restart. Raises SettingsError to refuse it, and changes nothing."""
        settings = proposed.settings
        try:
            return self.stacks.plan(settings, self._local_brain(settings), settings.brain.reserved_memory())
        except ValueError as error:
            raise SettingsError(proposed.with_line(str(error))) from None

    def change(self, key: str, value: object, *, actor: str | None = None) -> None:
        """Set a dotted key, or remove it with None, and restart what that changes. Raises SettingsError."""
        self.adopt(lambda current: current.with_change(key, value), actor=actor)

    def adopt(self, propose: Callable[[Configuration], Configuration], *, actor: str | None = None) -> None:
        """Put in force what `propose` makes of the configuration. Raises SettingsError, and then changes nothing."""
        with self._changing:
            before = self.configuration
            self._adopt(propose(before))
            if (before.overlay, before.keys) != (self.configuration.overlay, self.configuration.keys):
                what = summary(before, self.configuration)
                self.undoable.append(Undoable(secrets.token_hex(8), what, before.overlay, before.keys))
                self.supervisor.record(SELF, f"Changed in the panel: {what}.", actor=actor, kind="settings")

    def reapply(self) -> None:
        """Plan and apply the same configuration, after something else that the stacks read has changed."""
        with self._changing:
            self.plan(self.configuration)
            self._apply(self.configuration)

    def undo(self, change_id: str, *, actor: str | None = None) -> None:
        """Take back the last change, which must be the one of this id. Raises SettingsError."""
        with self._changing:
            if not self.undoable or self.undoable[-1].id != change_id:
                raise SettingsError("That change has been undone, or another has followed it. Look again.")
            self._adopt(self.undoable[-1].applied_to(self.configuration))
            self.supervisor.record(
                SELF, f"Undid the change of {self.undoable.pop().what}.", actor=actor, kind="settings"
            )

    def reread(self) -> Configuration:
        """What `reload` would put in force. Raises SettingsError, also if the panel's changes no longer fit."""
        fresh = Configuration.load(self.configuration.sources.environment)
        if fresh.settings.panel != self.settings.panel:
            raise SettingsError("The section `panel` has changed, which takes a restart of the panel.")
        if fresh.settings.backups.folder != self.settings.backups.folder:
            raise SettingsError("The folder of `backups` has changed, which takes a restart of the panel.")
        try:
            self.plan(proposed := replace(fresh, keys=self.configuration.keys).with_stored_overlay())
        except SettingsError as error:
            self.plan(fresh)  # a mistake in the file itself is no conflict
            raise SettingsError(f"The file conflicts with the changes made in the panel.\n{error}") from None
        return proposed

    def replace_overlay(self, changes: Document, *, actor: str | None = None) -> None:
        """Make these the changes made in the panel, as when they are restored. Raises SettingsError."""
        with self._changing:
            self._adopt(self.configuration.with_overlay(changes))
        self.supervisor.record(SELF, "The settings were restored from a backup.", actor=actor, kind="settings")

    def reload(self, *, actor: str | None = None) -> None:
        """Read the YAML file again. Raises SettingsError."""
        with self._changing:
            proposed = self.reread()
            self._overlay_trouble = None
            self._apply(proposed)
        self.supervisor.record(SELF, "The YAML file was read again.", actor=actor, kind="settings")

    def notices(self) -> list[Notice]:
        troubles = [
            self._overlay_trouble,
            self.supervisor.history.trouble,
            *self.storage.problems(),
            *self.configuration.warnings,
            *self._keys.warnings(self.settings),
            *list(self.supervisor.disk.troubles.values())[:1],
        ]
        brain = [Notice("brain", text) for text in self.brain.troubles()]
        return [
            *self.stacks.notices(),
            *self._series.notices,
            *brain,
            *(Notice("panel", text) for text in troubles if text),
        ]

    def close(self) -> None:
        self.storage.hurry()
        self.supervisor.stop_all()
        try:
            self.stacks.close()
            self.brain.close()
            self._stored_history.close()
            self.storage.close()
        finally:
            self.supervisor.record(SELF, "The panel stopped.")
            self.supervisor.close()

    def _record_brain(self, text: str, is_trouble: bool) -> None:
        self.supervisor.record("brain", text, alert=is_trouble)
        if not is_trouble:
            self.supervisor.alerts.send("brain", Alert.RECOVERED, text)

    def _retention_doubt(self) -> str | None:
        """Changes that are not in force may have asked to keep more backups."""
        if self._overlay_trouble:
            return "the changes made in the panel are not in force."
        rejected = self.context.overlay_file.with_suffix(".rejected.yaml")
        if "keep" not in self.settings.backups.model_fields_set and rejected.exists():
            return "earlier changes were set aside. Set `keep` under `backups` in the settings, and pruning goes on."
        return None

    def _load_overlay(self) -> None:
        """An overlay that does not fit, as after an edit of the file, must not keep the world down."""
        with self._changing:
            self.configuration = replace(self.configuration, keys=self._keys.load())
            try:
                stored = self.configuration.with_stored_overlay()
                self.plan(stored)
                if stored.overlay != self.configuration.overlay:
                    self.undoable.clear()
                self._apply(stored)
                self._overlay_trouble = None
            except SettingsError as error:
                self.plan(self.configuration)
                self._apply(self.configuration)
                self._overlay_trouble = (
                    f"The changes made in the panel are not in force. {error} They are kept in "
                    f"{self.context.overlay_file}. Mend the YAML file and read it again, or make the changes again."
                )
                self.supervisor.record(SELF, self._overlay_trouble, alert=True)

    def _adopt(self, configuration: Configuration) -> None:
        self.plan(configuration)
        file = self.context.overlay_file
        try:
            if self._overlay_trouble:
                file.replace(file.with_suffix(".rejected.yaml"))
                self._overlay_trouble = None
            self._keys.save(configuration.keys)
            write_overlay(file, configuration.overlay)
        except OSError as error:
            raise SettingsError(f"Cannot save the change to {file}: {error.strerror}.") from None
        self._apply(configuration)

    def _apply(self, configuration: Configuration) -> None:
        """`plan` must have accepted it."""
        settings = configuration.settings
        for secret in (*secrets_of(configuration), self._worker_token, self.stacks.phone_key):
            self.supervisor.mask(secret)
        components = self.stacks.configure(settings, self._local_brain(settings), settings.brain.reserved_memory())
        self.configuration = configuration
        self.access.keep_only_bots(settings.bots)
        self.supervisor.alerts.configure(
            [url.get_secret_value() for url in settings.alerts.urls], settings.alerts.repeat_after
        )
        if self._listening:
            components = [after_listening(self._listening, spec) for spec in components]
        self.supervisor.apply(components)
        worker = Worker(f"http://127.0.0.1:{self._worker_port}", self._worker_token, partial(self._state_of, "brain"))
        phones = {name: self._device(name, phone) for name, phone in settings.phones.items()}
        self.brain.configure(settings.brain, worker, phones)

    def _local_brain(self, settings: Settings) -> LocalBrain:
        if settings.brain.server_only:
            return None
        config, port = settings.brain.worker_config(), self._worker_port
        return brain_component(self.context, config=config, port=port, token=self._worker_token), settings.brain

    def _device(self, name: str, phone: PhoneSettings) -> Device:
        route = RouteSettings(
            url=f"http://127.0.0.1:{phone.port}",
            api_key=SecretStr(self.stacks.phone_key),
            model=phone.model.stem,
            rank=phone.rank,
            images=False,
            concurrency=1,
            timeout=TIMEOUT_ALONE,  # a phone is slow, and the supervisor notices one that hangs
        )
        return Device(route, partial(self._state_of, name))

    def _state_of(self, name: str) -> tuple[str, str]:
        try:
            status = self.supervisor.status(name)
        except UnknownComponent:  # a request may outlast its component
            return State.STOPPED, ""
        return status.state, status.detail

    def _bot_token(self, name: str) -> str:
        token = self.access.bot_token(name)
        self.supervisor.mask(token)
        return token
