"""AltoClef: a mod for the full game client, which HeadlessMC runs without a screen."""

import re
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Literal

import javaproperties
from pydantic import Field

from common.files import write_atomically
from stacks.bots.kind import Bot, PlayerName
from stacks.bots.runners import requirements
from stacks.bots.runners.altoclef_console import DIAGNOSES, AltoClefConsole, GameSession
from stacks.context import Notice
from stacks.install.config_files import set_keys
from stacks.install.releases import GITHUB_API, ReleaseTag, Url, github_release
from stacks.java import find_java
from stacks.kinds import KindSettings, Server
from stacks.versions import GameVersions
from supervisor.spec import Blocked, Component, Health, Launch, Preparation, Run, Stop

LAUNCHER_REPOSITORY = "headlesshq/headlessmc"
MOD_REPOSITORY = "MiranCZ/altoclef"
# The Minecraft versions that both the mod and HeadlessMC's console mod are built for, and the Java that each needs.
JAVA_FOR = {"1.16.5": 8, "1.17.1": 17, "1.18.2": 17, "1.19.4": 17, "1.20.6": 21, "1.21": 21, "1.21.1": 21}
_GAME_OPTIONS = "pauseOnLostFocus:false\nonboardAccessibility:false\nrenderDistance:8\nmaxFps:30\n"


class AltoClefSettings(KindSettings):
    kind: Literal["altoclef"] = Field("altoclef", description="AltoClef, a mod for the full client; it uses no model.")
    task: str = Field(
        "@gamer", pattern=r"^@[a-zA-Z][ -~]*$", max_length=250, description="The AltoClef command that it carries out."
    )
    obeys: list[PlayerName] = Field([], max_length=200, description="The players whose whispered commands it obeys.")
    account: PlayerName | None = Field(None, description="Its account's player name, which the gate then reserves.")
    release: ReleaseTag = Field("0.19", description="The tag of the AltoClef release.")
    launcher_release: ReleaseTag = Field("2.8.0", description="The tag of the HeadlessMC release.")
    heap_mb: int = Field(2048, ge=512, le=65_536, description="The game's Java heap, in MB.")
    download_api: Url = Field(GITHUB_API, description="Where releases are looked up.")


class AltoClef(Bot[AltoClefSettings]):
    settings_model = AltoClefSettings
    _console: AltoClefConsole | None = None
    _session: GameSession

    def describe(self, settings: AltoClefSettings, server: Server) -> Component:
        return replace(
            super().describe(settings, server),
            ready=lambda run, timeout: self._live_console().lead_into_world(timeout),
            start_timeout=1800,  # the first start downloads the game
            health=(Health(lambda run, timeout: self._live_console().check(timeout), every=20),),
            stop=Stop(command="quit", timeout=20),
            watcher=self._watch,
            diagnoses=DIAGNOSES,
            fingerprint=(settings.model_copy(update={"account": None}), server.access),
        )

    def versions(self, settings: AltoClefSettings) -> GameVersions:
        return GameVersions(only=tuple(JAVA_FOR))

    @staticmethod
    def memory_mb(settings: AltoClefSettings) -> int:
        return settings.heap_mb + 1024  # with the game's native memory and the launcher

    @staticmethod
    def accounts(settings: AltoClefSettings) -> list[str]:
        return [settings.account] if settings.account else []

    def notices(self) -> list[Notice]:
        console = self._console
        if console and (link := console.sign_in_link):
            text = "Open the link, and sign in with a Microsoft account that owns Minecraft: Java Edition."
            return [Notice(self.name, text, link=link)]
        if console and (name := console.player_name) and name.lower() != (self.settings.account or "").lower():
            return [Notice(self.name, f"It plays as {name}. Set its `account` to that, so no guest can take the name.")]
        return []

    def _watch(self, run: Run) -> AltoClefConsole:
        self._console = AltoClefConsole(run, self._session)
        return self._console

    def _live_console(self) -> AltoClefConsole:
        assert self._console is not None
        return self._console

    def launch(self, preparation: Preparation) -> Launch:
        settings, server = self.settings, self.server
        version = requirements.release_of(server)
        if version not in JAVA_FOR:
            raise Blocked(
                f"AltoClef runs on Minecraft {', '.join(JAVA_FOR)}, and the server is {server.version()}. "
                "Set MINECRAFT_VERSION to one of them, for a new world."
            )

        def release(repo: str, tag: str, pattern: str) -> Path:
            cache, api = self.context.cache, settings.download_api
            return github_release(cache, preparation, api=api, repo=repo, tag=tag, pattern=pattern)

        launcher = release(LAUNCHER_REPOSITORY, settings.launcher_release, r"headlessmc-launcher-[\d.]+\.jar")
        mod = release(MOD_REPOSITORY, settings.release, rf"altoclef-{re.escape(version)}-[\d.]+\.jar")
        java = find_java(JAVA_FOR[version], self.context.cache, preparation)
        workdir = self.context.workdir(self.name).absolute()
        self._configure_launcher(workdir, java, settings)
        _configure_game(workdir / "game", mod, settings)
        accounts = workdir / "HeadlessMC" / "auth" / ".accounts.json"
        self._session = GameSession(accounts, version, server.access, settings.task, stays=bool(settings.obeys))
        return Launch((str(java), "-Xmx256m", "-jar", str(launcher)), cwd=workdir)

    def _configure_launcher(self, workdir: Path, java: Path, settings: AltoClefSettings) -> None:
        properties = {
            "hmc.mcdir": str(workdir / "minecraft-client"),
            "hmc.gamedir": str(workdir / "game"),
            "hmc.java.versions": str(java),
            "hmc.auto.download.java": "false",
            "hmc.jvmargs": f"-Xmx{settings.heap_mb}m -XX:+ExitOnOutOfMemoryError -Dfile.encoding=UTF-8"
            " -Dhmc.jline.enabled=false",
            "hmc.jline.enabled": "false",
            "hmc.assets.dummy": "true",  # no textures or sounds
        }
        write_atomically(workdir / "HeadlessMC" / "config.properties", javaproperties.dumps(properties).encode())
        workdir.chmod(0o700)  # it will hold a Microsoft credential


def _configure_game(game: Path, mod: Path, settings: AltoClefSettings) -> None:
    (game / "mods").mkdir(parents=True, exist_ok=True)
    for earlier in game.glob("mods/altoclef-*.jar"):
        earlier.unlink()
    shutil.copyfile(mod, game / "mods" / mod.name)
    if not (game / "options.txt").exists():
        write_atomically(game / "options.txt", _GAME_OPTIONS.encode())
    folder = game / "altoclef"
    ours = {"commandPrefix": "@", "chatLogPrefix": "[Alto Clef] ", "autoRespawn": True}
    set_keys(folder / "altoclef_settings.json", ours)
    # Left to itself it obeys every player.
    set_keys(folder / "configs" / "butler.json", {"useButlerWhitelist": True, "whisperFormatDebug": False})
    write_atomically(folder / "altoclef_butler_whitelist.txt", "".join(f"{name}\n" for name in settings.obeys).encode())
