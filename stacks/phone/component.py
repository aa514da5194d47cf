"""A phone as a component: its process is the adb shell in which llama-server runs."""

import re
import shlex
from pathlib import Path

from common.errors import InstallFailed
from common.files import hash_of
from common.units import MB
from stacks.phone.adb import Adb
from stacks.phone.settings import PhoneSettings
from supervisor import checks
from supervisor.spec import Blocked, Cause, Component, Health, Launch, Preparation, Run, Watcher

FOLDER = "/data/local/tmp/craftdeck"

_LOOK_EVERY_SECONDS = 2
_HASH_SECONDS = 600
_SPARE_BYTES = 200 * MB
_ELF_MACHINES = {183: "arm64-v8a", 40: "armeabi-v7a", 62: "x86_64", 3: "x86"}
_SPEED = re.compile(r"(?<!prompt )eval time =.*?([\d.]+) tokens per second")
_CAUSES = {
    re.compile(r"CANNOT LINK EXECUTABLE|error while loading shared libraries"): Cause(
        "A library of llama-server is missing on the phone. Put it beside the program; the log names it.", blocks=True
    ),
    re.compile(r"error: invalid argument|error while handling argument"): Cause(
        "llama-server refused an argument. Correct this phone's `arguments`; the log names it.", blocks=True
    ),
    re.compile(r"failed to load model|model loading error"): Cause(
        "llama-server could not load the model. It may be damaged, too new for this build, or too large for the phone."
    ),
    re.compile(r"couldn't bind HTTP server socket"): Cause("Its port is taken on the phone. Change `device_port`."),
}
_LINK_LOST = Cause("The phone was unplugged, or Android ended llama-server, as it does when memory runs out.")


class _PhoneWatcher(Watcher):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._cause = _LINK_LOST  # adb prints nothing when the link breaks

    def line(self, text: str) -> None:
        if speed := _SPEED.search(text):
            self.run.note(f"{speed[1]} tokens a second in its last answer")
        self._cause = next((cause for pattern, cause in _CAUSES.items() if pattern.search(text)), self._cause)

    def cause(self) -> Cause:
        return self._cause


def phone_component(name: str, settings: PhoneSettings, key: str) -> Component:
    """Apps on the phone can reach its loopback ports, so llama-server asks for `key`."""
    adb = Adb(settings)

    def launch(preparation: Preparation) -> Launch:
        files = _files(settings)
        while absence := adb.absence():
            preparation.wait(absence, _LOOK_EVERY_SECONDS)
        _require_same_processor(adb, settings.program)
        # A server that outlived its link would hold the port, and its program could not be replaced.
        end_earlier = 'p=$(cat pid 2>/dev/null) && grep -q "llama-[s]erver" "/proc/$p/cmdline" && kill -9 "$p"'
        adb.run("shell", f"umask 077 && mkdir -p {FOLDER} && cd {FOLDER} && {{ {end_earlier}; cat > key; }}", given=key)
        _push_changed(adb, files, preparation)
        try:  # a forward vanishes whenever the phone disconnects
            adb.run("forward", f"tcp:{settings.port}", f"tcp:{settings.device_port}")
        except InstallFailed as error:
            raise InstallFailed(f"{error} If port {settings.port} is taken, change this phone's `port`.") from None
        # With `exec`, the hang-up that adbd sends when the link breaks reaches llama-server itself.
        start = (
            f"chmod 700 llama-server && echo $$ > pid && LD_LIBRARY_PATH=.:$LD_LIBRARY_PATH exec {_command(settings)}"
        )
        return adb.launch("shell", f"cd {FOLDER} && {start}")

    answers = checks.http(f"http://127.0.0.1:{settings.port}/health")
    return Component(
        name,
        "brain",
        launch,
        ready=answers,
        start_timeout=600,
        health=(Health(answers, every=5, failures=3),),
        watcher=_PhoneWatcher,
        fingerprint=settings.model_dump(exclude={"rank", "autostart"}),
    )


def _command(settings: PhoneSettings) -> str:
    options = {"--model": "model.gguf", "--alias": settings.model.stem, "--api-key-file": "key", "--host": "127.0.0.1"}
    numbers = {"--port": settings.device_port, "--ctx-size": settings.context, "--threads": settings.threads}
    words = [str(word) for option in (*options.items(), *numbers.items()) for word in option]
    return shlex.join(["./llama-server", *words, "--parallel", "1", "--jinja", *(settings.arguments or ())])


def _files(settings: PhoneSettings) -> dict[str, Path]:
    """By their names on the phone. A build has its libraries beside the program, and an installed one in `lib`."""
    for setting, path, start in (("program", settings.program, b"\x7fELF"), ("model", settings.model, b"GGUF")):
        if _head(path, setting)[:4] != start:
            kind = "a GGUF file" if setting == "model" else "a program for Android"
            raise Blocked(f"{path} is not {kind}. Correct this phone's `{setting}`.")
    folder = settings.program.parent
    installed = (folder.parent / "lib").glob("*.so*")
    libraries = [*folder.glob("*.so*"), *(path for path in installed if re.match("lib(llama|ggml|mtmd)", path.name))]
    named = {path.name: path for path in libraries if path.is_file()}
    return {**named, "llama-server": settings.program, "model.gguf": settings.model}


def _head(path: Path, setting: str) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(20)
    except OSError as error:
        raise Blocked(f"Cannot read {path}: {error.strerror}. Correct this phone's `{setting}`.") from None


def _require_same_processor(adb: Adb, program: Path) -> None:
    built_for = _ELF_MACHINES.get(int.from_bytes(_head(program, "program")[18:20], "little"), "another processor")
    runs = adb.run("shell", "getprop ro.product.cpu.abilist").strip().split(",")
    if built_for not in runs:
        raise Blocked(
            f"{program} was built for {built_for}, and the phone runs {runs[0]}. Build it with Android's NDK."
        )


def _push_changed(adb: Adb, files: dict[str, Path], preparation: Preparation) -> None:
    """Hashes decide, so a file that an unplugging cut short is sent again, and one that was only touched is not."""
    preparation.progress("Comparing its files with the phone's")
    listing = adb.run("shell", f"cd {FOLDER} && sha256sum *", timeout=_HASH_SECONDS)
    there = {name: digest for digest, _, name in (line.partition("  ") for line in listing.splitlines())}
    changed = {name: path for name, path in files.items() if there.get(name) != hash_of(path)}
    # llama.cpp loads each back-end library that it finds, so those of an earlier build must go.
    if stale := there.keys() - (files.keys() - changed.keys()) - {"key", "pid"}:
        adb.run("shell", f"cd {FOLDER} && rm -f -- {shlex.join(sorted(stale))}")
    needed = sum(path.stat().st_size for path in changed.values())
    free = 1024 * int(adb.run("shell", f"df -Pk {FOLDER}").splitlines()[-1].split()[3])
    if needed and needed + _SPARE_BYTES > free:
        raise Blocked(f"Its files need {needed // MB} MB, and the phone has {free // MB} MB free. Make room on it.")
    for name, path in changed.items():
        preparation.progress(f"Sending {path.name} to the phone ({path.stat().st_size / MB:.1f} MB)")
        preparation.run(adb.launch("push", str(path), f"{FOLDER}/{name}"))
