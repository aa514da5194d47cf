"""ViaProxy, which lets Java clients of any version join."""

import re
from dataclasses import replace
from typing import ClassVar, Literal

from pydantic import Field

from common.settings import Port
from stacks.install.releases import GITHUB_API, ReleaseTag, Url, github_release
from stacks.java import find_java
from stacks.kinds import KindSettings
from stacks.relays import jvm
from stacks.relays.kind import ChainedRelay, Host, RelayName, host_and_port, reachable
from stacks.relays.listeners import Listener
from stacks.versions import GameVersions, rank
from supervisor.spec import Component, Diagnosis, Health, Launch, Preparation, Run, Stop, Watcher

REPOSITORY = "ViaVersion/ViaProxy"
JAVA = 17
# Each of these releases, and every earlier one, knows no game version newer than this. The last is the default.
NEWEST_GAME = {"v3.4.12": "26.2", "v3.4.14": "26.3"}
DEFAULT_RELEASE = list(NEWEST_GAME)[-1]
_JAR = r"ViaProxy-[\d.]+\.jar"  # not the +java8 build

# From the main thread, or with no prefix as in a stack trace: never from a thread that serves a client.
_BIND_FAILED = re.compile(
    r"(?:\[[\d:]+\] \[main/|[^\[]).*Exception.*: (Address already in use|Cannot assign requested address)"
)
_BAD_OPTIONS = Diagnosis(
    re.compile(r"Error parsing CLI options: (.{1,200})"),
    lambda found: f"This release of ViaProxy refuses our options ({found[1]}). Remove its `release` setting.",
    blocks=True,
)


class ViaProxySettings(KindSettings):
    kind: Literal["viaproxy"] = Field("viaproxy", description="ViaProxy, for Java clients of other versions.")
    host: Host = Field("127.0.0.1", description="Where it listens; 0.0.0.0 opens it to other machines.")
    port: Port = Field(25568, description="Its port.")
    via: RelayName | None = Field(None, description="The gate that it leads to, if not the first.")
    release: ReleaseTag | None = Field(
        None, description="The tag of a ViaProxy release; if unset, one that suits the server."
    )
    heap_mb: int = Field(512, ge=300, le=65_536, description="Its Java heap, in MB.")
    download_api: Url = Field(GITHUB_API, description="Where releases are looked up.")


class ViaProxy(ChainedRelay[ViaProxySettings]):
    settings_model = ViaProxySettings
    leads_to = ("gate",)
    variables: ClassVar = {"VIAPROXY_HOST": "host"}

    def describe(self) -> Component:
        settings = self.settings
        return replace(
            super().describe(),
            ready=self._ping,  # it says "started successfully" before it has its port
            health=(Health(self._ping, every=15),),
            stop=Stop(command="stop"),
            watcher=lambda run: _BindWatcher(run, settings),
            diagnoses=(_BAD_OPTIONS, *jvm.DIAGNOSES),
            ports=(settings.port,),
            fingerprint=(settings, self._release(), self.needs(), self.obstacle()),
        )

    def prepare(self, preparation: Preparation) -> Launch:
        settings, cache = self.settings, self.context.cache
        api, tag = settings.download_api, self._release()
        refresh = tag == "latest" and not settings.release  # it follows the server
        jar = github_release(cache, preparation, api=api, repo=REPOSITORY, tag=tag, pattern=_JAR, refresh=refresh)
        java = find_java(JAVA, cache, preparation)
        gate = self.upstream()
        assert isinstance(gate, Listener)
        arguments = (
            *("cli", "--bind-address", host_and_port(settings.host, settings.port)),
            # By name, since the header for an IPv6 player needs an IPv6 address for the target too.
            *("--target-address", f"localhost:{gate.inner_port}"),
            *("--backend-haproxy", "true"),  # tells the gate each player's address
            *("--wildcard-domain-handling", "none"),  # or a player could choose a target behind the gate
        )
        return jvm.java_launch(java, jar, arguments, heap_mb=settings.heap_mb, cwd=self.context.workdir(self.name))

    def missing_upstream(self) -> str:
        return "It must lead to a gate. Add a relay of kind `gate`, and check that `via` names it if that is set."

    def obstacle(self) -> str | None:
        if self.around.server.online_mode():
            return "ViaProxy cannot sign in for its players. Set minecraft.online_mode to false."
        version, known = self.around.server.version(), self.versions()
        if version and known and version not in known:
            return (
                f"ViaProxy {self._release()} knows Minecraft {known}, and the server is {version}. "
                "Remove its `release` setting, and one that suits is chosen."
            )
        return super().obstacle()

    def versions(self) -> GameVersions | None:
        release = rank(self._release().removeprefix("v"))
        limits = (game for tag, game in NEWEST_GAME.items() if release and release <= (rank(tag[1:]) or release))
        return next((GameVersions(newest=game) for game in limits), None)

    def memory_mb(self) -> int:
        return self.settings.heap_mb + jvm.OVERHEAD_MB

    def _release(self) -> str:
        version = self.around.server.version()
        outgrown = version and version not in GameVersions(newest=NEWEST_GAME[DEFAULT_RELEASE])
        return self.settings.release or ("latest" if outgrown else DEFAULT_RELEASE)

    def _ping(self, run: Run, timeout: float) -> None:
        from mcstatus import JavaServer

        JavaServer(reachable(self.settings.host), self.settings.port, timeout).status(tries=1)


class _BindWatcher(Watcher):
    """ViaProxy stays alive after a failed bind for as long as its console is open."""

    def __init__(self, run: Run, settings: ViaProxySettings) -> None:
        super().__init__(run)
        self._address = host_and_port(settings.host, settings.port)

    def line(self, text: str) -> None:
        if found := _BIND_FAILED.match(text):
            self.run.fail(f"Cannot listen on {self._address}: {found[1]}. Change its `host` or `port`.")
