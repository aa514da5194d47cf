"""Beacon or nether2rak, which list the world on an Xbox account's Friends tab and carry players to Geyser."""

import http.client
import json
import os
import platform
import re
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from common.files import write_atomically
from stacks.context import Notice
from stacks.install.releases import GITHUB_API, ReleaseTag, Url, github_release
from stacks.kinds import KindSettings
from stacks.options import RestartSettings
from stacks.relays.friends_log import DIAGNOSES, FriendsWatcher
from stacks.relays.kind import ChainedRelay, RelayName, host_and_port
from supervisor.ports import stable_port
from supervisor.spec import Blocked, Component, Health, Launch, Preparation, Run

REPOSITORY = "ezchr/beacon-proxy"
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


Label = Annotated[str, Field(pattern=r"^[^\x00-\x1f\x7f]+$", max_length=64)]


class FriendsSettings(KindSettings):
    kind: Literal["friends"] = Field("friends", description="Lists the world on an Xbox account's Friends tab.")
    program: Literal["beacon", "nether2rak"] = Field("beacon", description="Beacon, or its forerunner nether2rak.")
    path: Path | None = Field(None, description="The program's file, in place of a download; nether2rak needs it.")
    via: RelayName | None = Field(None, description="The Geyser that it leads to, if not the first.")
    release: ReleaseTag = Field("latest", description="The Beacon release; `latest` is pinned once installed.")
    world_name: Label = Field("Craftdeck", description="The world's name on the Friends tab.")
    host_name: Label = Field("Craftdeck", description="The host's name on the Friends tab.")
    accept_friends: bool = Field(False, description="Accept every friend request, so that anyone can join.")
    restart: RestartSettings = Field(
        RestartSettings(initial=5, maximum=600), description="Slower than most, since each start signs in to Microsoft."
    )
    download_api: Url = Field(GITHUB_API, description="Where releases are looked up.")


class Friends(ChainedRelay[FriendsSettings]):
    settings_model = FriendsSettings
    leads_to = ("geyser",)
    _watcher: FriendsWatcher | None = None
    _control_port = 0

    def describe(self) -> Component:
        return replace(
            super().describe(),
            ready="watcher",
            start_timeout=None,  # it waits for a person, and then retries Xbox Live by itself
            health=(Health(self._answers, every=15, while_degraded=True),),
            watcher=self._watch,
            diagnoses=DIAGNOSES,
            fingerprint=(self.settings, self._geyser_address(), self.obstacle()),
        )

    def prepare(self, preparation: Preparation) -> Launch:
        program = self._program(preparation)
        folder = self.context.workdir(self.name)
        folder.mkdir(parents=True, exist_ok=True)
        folder.chmod(0o700)  # token.json is a Microsoft credential
        self._control_port = stable_port(folder / "control-port.json")
        if self.settings.program == "beacon":
            write_atomically(folder / "beacon.toml", self._beacon_config().encode())
        else:
            write_atomically(folder / "config.json", self._nether2rak_config().encode())
        return Launch((str(program),), cwd=folder)

    def missing_upstream(self) -> str:
        return "It must lead to a Geyser. Set GEYSER_AUTOSTART=1, and check that `via` names it if that is set."

    def obstacle(self) -> str | None:
        if self.around.server.online_mode():
            return "Xbox friends have no Java accounts. Set minecraft.online_mode to false."
        return super().obstacle()

    def notices(self) -> list[Notice]:
        notices = super().notices()
        if sign_in := self._watcher and self._watcher.sign_in:
            text = f"Open {sign_in[1]} and enter the code {sign_in[2]}. Use an Xbox account kept for this purpose."
            notices.insert(0, Notice(self.name, text, link=sign_in[1]))
        return notices

    def _watch(self, run: Run) -> FriendsWatcher:
        self._watcher = FriendsWatcher(run)
        return self._watcher

    def _program(self, preparation: Preparation) -> Path:
        settings = self.settings
        if settings.path:
            if not (settings.path.is_file() and os.access(settings.path, os.X_OK)):
                raise Blocked(f"{settings.path} is no executable file. Correct its `path`, or run chmod +x on it.")
            return settings.path.absolute()
        if settings.program == "nether2rak":
            raise Blocked("nether2rak has no releases. Give the `path` of your build, or use `program: beacon`.")
        machine = platform.machine().lower()
        system = f"{re.escape(platform.system().lower())}[-_]{re.escape(_ARCHITECTURES.get(machine, machine))}"
        program = github_release(
            self.context.cache,
            preparation,
            api=settings.download_api,
            repo=REPOSITORY,
            tag=settings.release,
            pattern=f"beacon(?:.*[-_]{system})?",
        )
        program.chmod(0o755)
        return program

    def _geyser_address(self) -> str:
        geyser = self.upstream()
        return host_and_port(geyser.settings.host, geyser.settings.port) if geyser else ""

    def _beacon_config(self) -> str:
        def quoted(value: object) -> str:
            return json.dumps(value, ensure_ascii=False)  # JSON's strings and booleans are TOML's too

        return f"""\
# Written by Craftdeck at each start.
config-version = "1.0"
mode = "relay"
bind = ""
motd = {quoted(self.settings.world_name)}

[servers]
main = {{ address = {quoted(self._geyser_address())}, transport = "raknet" }}
try = ["main"]

[broadcast]
host-name = {quoted(self.settings.host_name)}
accept-friends = {quoted(self.settings.accept_friends)}

[advanced]
control-port = {self._control_port}
"""

    def _nether2rak_config(self) -> str:
        # Builds differ in the names of two keys, and each ignores the name that it does not know.
        config = {
            **dict.fromkeys(("server_address", "geyser_address"), self._geyser_address()),
            **dict.fromkeys(("control_port", "ping_port"), self._control_port),
            "backend_transport": "raknet",
            "host_name": self.settings.host_name,
            "world_name": self.settings.world_name,
            "no_friend_accept": not self.settings.accept_friends,
        }
        return json.dumps(config, indent=1)

    def _answers(self, run: Run, timeout: float) -> None:
        """Any answer shows that it is not frozen. The state of its Xbox session is no reason for a restart."""
        with closing(http.client.HTTPConnection("127.0.0.1", self._control_port, timeout=timeout)) as connection:
            connection.request("GET", "/ping?xuid=0")
            connection.getresponse()
