"""The settings in force, and the one path by which they change: planned once, saved, then applied."""

import secrets
import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from panel.settings.changes import summary
from panel.settings.configuration import Configuration
from panel.settings.keys import KeyStore
from panel.settings.model import NAMED_SECTIONS, Document, Settings, SettingsError
from panel.settings.overlay import write_overlay
from stacks.assembly import Draft
from stacks.context import OVERLAY_FILE
from stacks.plan import Plan
from supervisor.core import SELF, Supervisor

MAX_UNDO = 50

Proposal = Callable[[Configuration], Configuration]


class Undoable(NamedTuple):
    id: str
    what: str
    before: Configuration


class Configurable(ABC):
    """A method that changes the settings raises SettingsError to refuse, and has then changed nothing."""

    def __init__(self, configuration: Configuration, supervisor: Supervisor) -> None:
        self.configuration, self.supervisor = configuration, supervisor
        self._keys = KeyStore(configuration.data / "state/keys.json", self.settings, configuration.sources.environment)
        self._undoable: deque[Undoable] = deque(maxlen=MAX_UNDO)
        self._trouble: str | None = None  # why the stored overlay is not in force
        self._file = configuration.data / OVERLAY_FILE
        self._changing = threading.RLock()

    @abstractmethod
    def _describe(self, settings: Settings) -> Draft:
        """The components of these settings. It changes nothing, and raises ValueError to refuse."""

    @abstractmethod
    def _apply(self, configuration: Configuration, draft: Draft) -> None:
        """Make it `self.configuration`, and run what the draft describes."""

    @property
    def settings(self) -> Settings:
        return self.configuration.settings

    @property
    def last_change(self) -> Undoable | None:
        return next(reversed(self._undoable.copy()), None)

    def plan(self, proposed: Configuration) -> Plan:
        """What adopting it would add, remove and restart."""
        return self._draft(proposed).plan

    def change(self, key: str, value: object, *, actor: str | None = None) -> None:
        """Set a dotted key, or remove it with None, and restart what that changes."""
        self.adopt(lambda current: current.with_change(key, value), actor=actor)

    def adopt(self, propose: Proposal, *, actor: str | None = None) -> None:
        """Put in force what `propose` makes of the configuration."""
        with self._changing:
            before = self.configuration
            self._adopt(propose(before))
            if (before.overlay, before.keys) != (self.configuration.overlay, self.configuration.keys):
                what = summary(before, self.configuration)
                self._undoable.append(Undoable(secrets.token_hex(8), what, before))
                self._record(f"Changed in the panel: {what}.", actor)

    def undone(self, change_id: str) -> Configuration:
        """What `undo` would put in force."""
        if not (last := self.last_change) or last.id != change_id:
            raise SettingsError("That change has been undone, or another has followed it. Look again.")
        return replace(self.configuration, keys=last.before.keys).with_overlay(last.before.overlay)

    def undo(self, change_id: str, *, actor: str | None = None) -> None:
        """Take back the last change, which must be the one of this id."""
        with self._changing:
            self._adopt(self.undone(change_id), is_undo=True)
            self._record(f"Undid the change of {self._undoable.pop().what}.", actor)

    def replace_overlay(self, changes: Document, *, actor: str | None = None) -> None:
        """Make these the changes made in the panel, as when they are restored."""
        with self._changing:
            self._adopt(self.configuration.with_overlay(changes))
        self._record("The settings were restored from a backup.", actor)

    def reapply(self) -> None:
        """Plan and apply the same configuration, after something else that the stacks read has changed."""
        with self._changing:
            self._apply(self.configuration, self._draft(self.configuration))

    def reread(self) -> Configuration:
        """What `reload` would put in force. It is refused if the panel's changes no longer fit."""
        return self._reread()[0]

    def reload(self, *, actor: str | None = None) -> None:
        """Read the YAML file again."""
        with self._changing:
            self._apply(*self._reread())
            self._trouble = None
        self._record("The YAML file was read again.", actor)

    def _draft(self, proposed: Configuration) -> Draft:
        try:
            return self._describe(proposed.settings)
        except ValueError as error:
            raise SettingsError(proposed.with_line(str(error))) from None

    def _reread(self) -> tuple[Configuration, Draft]:
        fresh = Configuration.load(self.configuration.sources.environment)
        if fresh.settings.panel != self.settings.panel:
            raise SettingsError("The section `panel` has changed, which takes a restart of the panel.")
        if fresh.settings.backups.folder != self.settings.backups.folder:
            raise SettingsError("The folder of `backups` has changed, which takes a restart of the panel.")
        try:
            proposed = replace(fresh, keys=self.configuration.keys).with_stored_overlay()
            return proposed, self._draft(proposed)
        except SettingsError as error:
            self._draft(fresh)  # a mistake in the file itself is no conflict
            raise SettingsError(f"The file conflicts with the changes made in the panel.\n{error}") from None

    def _load_stored(self) -> None:
        """An overlay that does not fit, as after an edit of the file, must not keep the world down."""
        with self._changing:
            self.configuration = replace(self.configuration, keys=self._keys.load())
            try:
                stored = self.configuration.with_stored_overlay()
                draft = self._draft(stored)
            except SettingsError as error:
                self.reapply()
                self._trouble = (
                    f"The changes made in the panel are not in force. {error} They are kept in "
                    f"{self._file}. Mend the YAML file and read it again, or make the changes again."
                )
                self.supervisor.record(SELF, self._trouble, alert=True)
                return
            if stored.overlay != self.configuration.overlay:
                self._undoable.clear()
            self._apply(stored, draft)
            self._trouble = None

    def _retention_doubt(self) -> str | None:
        """Changes that are not in force may have asked to keep more backups."""
        if self._trouble:
            return "the changes made in the panel are not in force."
        is_set = "keep" in self.settings.backups.model_fields_set
        if not is_set and self._file.with_suffix(".rejected.yaml").exists():
            return "earlier changes were set aside. Set `keep` under `backups` in the settings, and pruning goes on."
        return None

    def _warnings(self) -> list[str | None]:
        return [self._trouble, *self.configuration.warnings, *self._keys.warnings(self.settings)]

    def _adopt(self, configuration: Configuration, *, is_undo: bool = False) -> None:
        draft = self._draft(configuration)
        try:
            if self._trouble:
                self._file.replace(self._file.with_suffix(".rejected.yaml"))
                self._trouble = None
            self._keys.save(configuration.keys)
            write_overlay(self._file, configuration.overlay)
        except OSError as error:
            raise SettingsError(f"Cannot save the change to {self._file}: {error.strerror}.") from None
        in_file = {name for section in NAMED_SECTIONS for name in configuration.sources.base.get(section, ())}
        self.supervisor.recall_desired_states(*(name for name in draft.plan.added if is_undo or name in in_file))
        self._apply(configuration, draft)

    def _record(self, text: str, actor: str | None) -> None:
        self.supervisor.record(SELF, text, actor=actor, kind="settings")
