"""The settings in force, and the one path by which they change: planned once, saved, then applied."""

import secrets
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import replace

from panel.settings.changes import MAX_UNDO, Undoable, summary
from panel.settings.configuration import Configuration
from panel.settings.keys import KeyStore
from panel.settings.model import NAMED_SECTIONS, Document, Settings, SettingsError
from panel.settings.overlay import write_overlay
from stacks.assembly import Draft
from stacks.context import OVERLAY_FILE
from supervisor.core import SELF, Supervisor

Proposal = Callable[[Configuration], Configuration]


class InForce:
    """Whatever raises SettingsError has changed nothing."""

    def __init__(
        self,
        configuration: Configuration,
        supervisor: Supervisor,
        draft: Callable[[Settings], Draft],
        apply: Callable[[Configuration, Draft], None],
    ) -> None:
        self.configuration = configuration
        self.keys = KeyStore(
            configuration.data / "state" / "keys.json", configuration.settings, configuration.sources.environment
        )
        self.undoable: deque[Undoable] = deque(maxlen=MAX_UNDO)
        self.trouble: str | None = None  # why the stored overlay is not in force
        self._file = configuration.data / OVERLAY_FILE
        self._supervisor = supervisor
        self._draft, self._apply = draft, apply
        self._changing = threading.RLock()

    def draft(self, proposed: Configuration) -> Draft:
        try:
            return self._draft(proposed.settings)
        except ValueError as error:
            raise SettingsError(proposed.with_line(str(error))) from None

    def adopt(self, propose: Proposal, actor: str | None) -> None:
        with self._changing:
            before = self.configuration
            self._adopt(propose(before))
            if (before.overlay, before.keys) != (self.configuration.overlay, self.configuration.keys):
                what = summary(before, self.configuration)
                self.undoable.append(Undoable(secrets.token_hex(8), what, before.overlay, before.keys))
                self._record(f"Changed in the panel: {what}.", actor)

    def undone(self, change_id: str) -> Configuration:
        """What `undo` would put in force."""
        with self._changing:
            if not self.undoable or self.undoable[-1].id != change_id:
                raise SettingsError("That change has been undone, or another has followed it. Look again.")
            return self.undoable[-1].applied_to(self.configuration)

    def undo(self, change_id: str, actor: str | None) -> None:
        with self._changing:
            self._adopt(self.undone(change_id), is_undo=True)
            self._record(f"Undid the change of {self.undoable.pop().what}.", actor)

    def replace_overlay(self, changes: Document, actor: str | None) -> None:
        with self._changing:
            self._adopt(self.configuration.with_overlay(changes))
        self._record("The settings were restored from a backup.", actor)

    def reapply(self) -> None:
        with self._changing:
            self._put(self.configuration, self.draft(self.configuration))

    def reread(self) -> tuple[Configuration, Draft]:
        fresh, settings = Configuration.load(self.configuration.sources.environment), self.configuration.settings
        if fresh.settings.panel != settings.panel:
            raise SettingsError("The section `panel` has changed, which takes a restart of the panel.")
        if fresh.settings.backups.folder != settings.backups.folder:
            raise SettingsError("The folder of `backups` has changed, which takes a restart of the panel.")
        try:
            proposed = replace(fresh, keys=self.configuration.keys).with_stored_overlay()
            return proposed, self.draft(proposed)
        except SettingsError as error:
            self.draft(fresh)  # a mistake in the file itself is no conflict
            raise SettingsError(f"The file conflicts with the changes made in the panel.\n{error}") from None

    def reload(self, actor: str | None) -> None:
        with self._changing:
            self._put(*self.reread())
            self.trouble = None
        self._record("The YAML file was read again.", actor)

    def load_stored(self) -> None:
        """An overlay that does not fit, as after an edit of the file, must not keep the world down."""
        with self._changing:
            self.configuration = replace(self.configuration, keys=self.keys.load())
            try:
                stored = self.configuration.with_stored_overlay()
                draft = self.draft(stored)
            except SettingsError as error:
                self.reapply()
                self.trouble = (
                    f"The changes made in the panel are not in force. {error} They are kept in "
                    f"{self._file}. Mend the YAML file and read it again, or make the changes again."
                )
                self._supervisor.record(SELF, self.trouble, alert=True)
                return
            if stored.overlay != self.configuration.overlay:
                self.undoable.clear()
            self._put(stored, draft)
            self.trouble = None

    def retention_doubt(self) -> str | None:
        """Changes that are not in force may have asked to keep more backups."""
        if self.trouble:
            return "the changes made in the panel are not in force."
        is_set = "keep" in self.configuration.settings.backups.model_fields_set
        if not is_set and self._file.with_suffix(".rejected.yaml").exists():
            return "earlier changes were set aside. Set `keep` under `backups` in the settings, and pruning goes on."
        return None

    def warnings(self) -> list[str]:
        configuration = self.configuration
        return [*filter(None, [self.trouble]), *configuration.warnings, *self.keys.warnings(configuration.settings)]

    def _adopt(self, configuration: Configuration, *, is_undo: bool = False) -> None:
        draft = self.draft(configuration)
        try:
            if self.trouble:
                self._file.replace(self._file.with_suffix(".rejected.yaml"))
                self.trouble = None
            self.keys.save(configuration.keys)
            write_overlay(self._file, configuration.overlay)
        except OSError as error:
            raise SettingsError(f"Cannot save the change to {self._file}: {error.strerror}.") from None
        in_file = {name for section in NAMED_SECTIONS for name in configuration.sources.base.get(section, ())}
        self._supervisor.recall_desired_states(*(name for name in draft.plan.added if is_undo or name in in_file))
        self._put(configuration, draft)

    def _put(self, configuration: Configuration, draft: Draft) -> None:
        self.configuration = configuration
        self._apply(configuration, draft)

    def _record(self, text: str, actor: str | None) -> None:
        self._supervisor.record(SELF, text, actor=actor, kind="settings")
