"""Which components the operator has started or stopped. This is kept across restarts of the panel."""

from pathlib import Path

from common.files import load_json, save_json
from supervisor.spec import Component

FORMAT = 1


class DesiredStates:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._saved: dict[str, dict[str, bool]] = load_json(path, FORMAT).get("components", {})
        self._written = dict(self._saved)
        self._forgotten: dict[str, dict[str, bool] | None] = {}

    def wanted(self, spec: Component) -> bool:
        """True after Start and false after Stop, unless `autostart` has been changed since."""
        saved = self._saved.get(spec.name)
        if saved is None:
            return spec.autostart
        if saved["autostart"] != spec.autostart or (spec.autostart_explicit and not saved["explicit"]):
            del self._saved[spec.name]
            return spec.autostart
        return saved["wanted"]

    def set(self, spec: Component, wanted: bool) -> None:
        self._saved[spec.name] = {"wanted": wanted, "autostart": spec.autostart, "explicit": spec.autostart_explicit}

    def forget(self, name: str) -> None:
        self._forgotten[name] = self._saved.pop(name, None)

    def recall(self, name: str) -> None:
        if saved := self._forgotten.pop(name, None):
            self._saved[name] = saved

    def save(self) -> None:
        if self._saved != self._written:
            save_json(self.path, FORMAT, {"components": self._saved})
            self._written = dict(self._saved)
