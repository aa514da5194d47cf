"""Talking to one phone through adb."""

from dataclasses import dataclass

from common.errors import InstallFailed
from stacks.phone.settings import PhoneSettings
from supervisor import direct
from supervisor.spec import Blocked, Launch

_QUICK_SECONDS = 30
# A part of adb's error, and what the operator can do about it.
_ABSENCES = {
    "unauthorized": "The phone does not trust this machine yet. Unlock it, and allow USB debugging when it asks.",
    "authorizing": "The phone is checking this machine's key.",
    "offline": "The phone is connected but does not answer. Unplug it, and plug it in again.",
    "more than one": "Several devices are connected. Set this phone's `serial`, which `adb devices` lists.",
    "permission": "This user may not open the phone's USB device. Install Android's udev rules, and join plugdev.",
    "found": "The phone is not connected. Plug it in, with USB debugging turned on.",
}


@dataclass(frozen=True)
class Adb:
    settings: PhoneSettings

    def launch(self, *arguments: str) -> Launch:
        device = ("-s", self.settings.serial) if self.settings.serial else ()
        return Launch((*self.settings.adb, *device, *arguments), env=self.settings.env)

    def absence(self) -> str | None:
        """Why the phone cannot be used now, if it cannot."""
        try:
            state = self.run("get-state").strip()
        except InstallFailed as error:
            return next((advice for word, advice in _ABSENCES.items() if word in str(error)), str(error))
        if state == "device":
            return None
        return _ABSENCES.get(state, f"The phone is in its {state} mode. Restart it into Android.")

    def run(self, *arguments: str, given: str = "", timeout: float = _QUICK_SECONDS) -> str:
        """Not run by the supervisor, which would end the adb server that the first call starts and all others share."""
        launch = self.launch(*arguments)
        try:
            done = direct.run(launch, timeout, given)
        except TimeoutError:
            raise InstallFailed(f"adb {arguments[0]} got no answer in {timeout:g} s.") from None
        except OSError as error:
            raise Blocked(
                f"Cannot run {launch.command[0]}: {error.strerror}. Install Android's platform tools, or set `adb`."
            ) from None
        if done.returncode:
            raise InstallFailed(f"adb {arguments[0]} failed: {' '.join((done.stderr or done.stdout).split())[-300:]}")
        return done.stdout
