"""What differs between the kinds of server. Other code asks a flavour, and never compares its name."""

from dataclasses import dataclass

from stacks.minecraft import makers
from stacks.sandbox import SANDBOX_VERSION


@dataclass(frozen=True)
class Flavour:
    name: str
    title: str
    summary: str
    built_in: bool = False  # the sandbox, which runs on Node
    external: bool = False  # it runs elsewhere, and is only pinged
    maker: makers.Maker | None = None  # the site that it is downloaded from
    fixed_version: str | None = None
    # A first start generates the spawn, and Fabric downloads the game then too.
    start_timeout: float | None = 600
    # Seconds between health checks, which is also their timeout, and the failures in a row that replace the server.
    # A Java server gets more than the 60 s after which its own watchdog writes a report.
    health: tuple[float, int] = (15.0, 6)
    tick_commands: tuple[str, ...] = ("tick query",)  # the first that the server knows tells its tick rate
    mod_folder: str | None = None
    mod_loaders: tuple[str, ...] = ()  # as Modrinth names them

    @property
    def java(self) -> bool:
        return not (self.built_in or self.external)


_ALL = (
    Flavour(
        "sandbox",
        "Sandbox",
        f"A small built-in server of Minecraft {SANDBOX_VERSION}, which needs no Java and no download.",
        built_in=True,
        fixed_version=SANDBOX_VERSION,
        start_timeout=120,
        health=(2.0, 3),
    ),
    Flavour("vanilla", "Vanilla", "Mojang's own server.", maker=makers.Mojang()),
    Flavour(
        "paper",
        "Paper",
        "The real game on a faster server, which takes plugins.",
        maker=makers.Paper(),
        tick_commands=("tps",),
        mod_folder="plugins",
        mod_loaders=("paper", "spigot", "bukkit"),
    ),
    Flavour(
        "fabric",
        "Fabric",
        "Mojang's server with a loader for mods.",
        maker=makers.Fabric(),
        mod_folder="mods",
        mod_loaders=("fabric",),
    ),
    Flavour("jar", "Your own jar", "Runs server.jar in the server's folder.", tick_commands=("tick query", "tps")),
    Flavour(
        "external",
        "A server elsewhere",
        "Bots and relays join a server that you run in another place. It has no console or backups here.",
        external=True,
        start_timeout=None,
        health=(5.0, 3),
    ),
)
FLAVOURS = {flavour.name: flavour for flavour in _ALL}


def flavour_of(name: str) -> Flavour:
    return FLAVOURS[name]
