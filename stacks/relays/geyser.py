"""Geyser, which lets Bedrock clients join."""

import re
from contextlib import closing, suppress
from dataclasses import replace
from http.client import HTTPConnection
from typing import Any, ClassVar, Literal

from pydantic import Field

from common.downloads import Asset, fetch_json
from common.settings import Port
from stacks.install.cache import entry_path
from stacks.install.config_files import set_keys
from stacks.install.releases import ReleaseTag, Url, install_release
from stacks.java import find_java
from stacks.kinds import KindSettings
from stacks.minecraft.flavours import flavour_of
from stacks.relays import jvm
from stacks.relays.kind import ChainedRelay, Host, RelayName, host_and_port, reachable
from stacks.relays.listeners import Listener
from stacks.versions import GameVersions
from supervisor.spec import Component, Diagnosis, Health, Launch, Preparation, Run, Stop, Watcher

JAVA = 21
CONFIG_VERSION = 7  # of the keys written here; a newer Geyser migrates them
NETHERNET_CONFIG_VERSION = 8  # brought `transport`
# A build speaks one Java version, the newest of its day, and does not say which until it runs.
LATEST_SPEAKS = GameVersions(oldest="26.2")

_TRANSLATOR = re.compile("viaversion|viafabric", re.IGNORECASE)
_PREFIX = r"^(?:> ?)?\[[\d:]+ \w+\] "
_DONE = re.compile(_PREFIX + r"Done \([\d.,]+s\)! Run /geyser help")
_BIND_FAILED = re.compile(_PREFIX + r"Failed to start Geyser on ")
_BAD_CONFIG = Diagnosis(
    re.compile(_PREFIX + r"Failed to (?:read|load).* config"),
    "Geyser cannot read its config.yml. Mend or delete that file, in its folder under work/.",
    blocks=True,
)


class GeyserSettings(KindSettings):
    kind: Literal["geyser"] = Field("geyser", description="Geyser, for Bedrock clients.")
    host: Host = Field("127.0.0.1", description="Where it listens; 0.0.0.0 opens it to other machines.")
    port: Port = Field(19132, description="Its UDP port, and with NetherNet its TCP port too.")
    transport: Literal["nethernet", "raknet"] | None = Field(
        None, description="How clients connect; if unset, `nethernet`, or `raknet` while it listens on loopback."
    )
    via: RelayName | None = Field(None, description="The relay that it leads to; else the first ViaProxy or gate.")
    release: ReleaseTag = Field("latest", description="The Geyser version; each start looks up its newest build.")
    heap_mb: int = Field(512, ge=256, le=65_536, description="Its Java heap, in MB.")
    download_api: Url = Field("https://download.geysermc.org", description="Where builds are looked up.")


class Geyser(ChainedRelay[GeyserSettings]):
    settings_model = GeyserSettings
    leads_to = ("viaproxy", "gate")
    variables: ClassVar = {"GEYSER_HOST": "host"}

    def describe(self) -> Component:
        settings, upstream = self.settings, self.upstream()
        target = None if upstream is None else (upstream.name, upstream.settings.host, upstream.settings.port)
        return replace(
            super().describe(),
            ready="watcher",
            health=(Health(self._ping, every=15),),
            stop=Stop(command="geyser stop"),
            watcher=lambda run: _GeyserWatcher(run, settings),
            diagnoses=(_BAD_CONFIG, *jvm.DIAGNOSES),
            ports=(settings.port,),
            fingerprint=(settings, target, self._serves_friends(), self.around.server.online_mode(), self.obstacle()),
        )

    def prepare(self, preparation: Preparation) -> Launch:
        settings, cache, folder = self.settings, self.context.cache, self.context.workdir(self.name)
        # Bedrock clients update themselves and an old Geyser refuses them, so this program is never pinned.
        releases = entry_path(cache, f"geyser-{settings.release}", settings.download_api)
        jar = install_release(releases, self._newest_build, preparation, refresh=True).file
        java = find_java(JAVA, cache, preparation)
        version = NETHERNET_CONFIG_VERSION if self._transport() == "nethernet" else CONFIG_VERSION
        set_keys(folder / "config.yml", self._config(), {"config-version": version, "enable-metrics": False})
        return jvm.java_launch(java, jar, ("--nogui",), heap_mb=settings.heap_mb, cwd=folder)

    def missing_upstream(self) -> str:
        return "It must lead to a ViaProxy or a gate. Add one, and check that `via` names it if that is set."

    def obstacle(self) -> str | None:
        if self._serves_friends() and self.is_open():
            return (
                "Behind a friends relay Geyser trusts every login, so it must listen on 127.0.0.1. "
                "Add a second Geyser for players who join by address."
            )
        if self._serves_friends() and self._transport() != "raknet":
            return "The friends relay reaches Geyser by RakNet. Remove Geyser's `transport` setting."
        version = self.around.server.version()
        if self._needs_own_version() and version and version not in LATEST_SPEAKS:
            return (
                f"Geyser speaks only the newest Java version, and the server is {version}. "
                "Add a ViaProxy relay between them, as VIAPROXY_AUTOSTART=1 does."
            )
        return super().obstacle()

    def launch(self, preparation: Preparation) -> Launch:
        while self._needs_own_version() and not self.around.server.version():
            preparation.wait("Waiting to learn the server's version, which is chosen at its first start.", 1)
        return super().launch(preparation)

    def memory_mb(self) -> int:
        return self.settings.heap_mb + jvm.OVERHEAD_MB

    def _needs_own_version(self) -> bool:
        """Whether we can tell that nothing between Geyser and the game translates versions."""
        server = self.around.server
        flavour = flavour_of(server.access.flavour)
        if not isinstance(self.upstream(), Listener) or flavour.external:
            return False
        if flavour.built_in:
            return True
        translators = (jar for jar in server.folder.path.glob("*/*.jar") if _TRANSLATOR.match(jar.name))
        return self.settings.release == "latest" and not any(translators)

    def _transport(self) -> str:
        """Bedrock dropped RakNet in 26.60, but NetherNet cannot serve players on a loopback address."""
        return self.settings.transport or ("nethernet" if self.is_open() else "raknet")

    def _serves_friends(self) -> bool:
        relays = self.around.relays.values()
        return any(isinstance(relay, ChainedRelay) and relay.upstream() is self for relay in relays)

    def _newest_build(self) -> Asset:
        versions = f"{self.settings.download_api.rstrip('/')}/v2/projects/geyser/versions"
        build = fetch_json(f"{versions}/{self.settings.release}/builds/latest")
        return Asset(
            f"Geyser-{build['version']}-{build['build']}.jar",
            f"{versions}/{build['version']}/builds/{build['build']}/downloads/standalone",
            ("sha256", build["downloads"]["standalone"]["sha256"]),
        )

    def _config(self) -> dict[str, Any]:
        upstream = self.upstream()
        assert upstream is not None
        if isinstance(upstream, Listener):
            host, port = "127.0.0.1", upstream.inner_port
        else:
            host, port = reachable(upstream.settings.host), upstream.settings.port
        auth_type = "online" if self.around.server.online_mode() else "offline"
        return {
            "bedrock": {"address": self.settings.host, "port": self.settings.port, "transport": self._transport()},
            "java": {"address": host, "port": port, "auth-type": auth_type},
            "advanced": {
                "java": {"use-haproxy-protocol": isinstance(upstream, Listener)},
                "bedrock": {"validate-bedrock-login": not self._serves_friends()},
            },
        }

    def _ping(self, run: Run, timeout: float) -> None:
        from mcstatus import BedrockServer

        host, port = reachable(self.settings.host), self.settings.port
        if self._transport() == "nethernet":
            # A build from before NetherNet ignores the setting, refuses this connection, and answers the ping below.
            with suppress(ConnectionRefusedError), closing(HTTPConnection(host, port, timeout)) as connection:
                connection.request("GET", "/v1/join")
                connection.getresponse()
                return
        BedrockServer(host, port, timeout).status(tries=1)


class _GeyserWatcher(Watcher):
    """Geyser goes on to say "Done" after a failed bind."""

    def __init__(self, run: Run, settings: GeyserSettings) -> None:
        super().__init__(run)
        self._address = host_and_port(settings.host, settings.port)
        self._failed = False

    def line(self, text: str) -> None:
        if _BIND_FAILED.match(text):
            self._failed = True
            self.run.fail(f"Cannot listen on {self._address}. Free that port, or change its `host` or `port`.")
        elif _DONE.match(text) and not self._failed:
            self.run.ready()
