"""The `relays` section: one entry for each way into the server."""

from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from common.settings import FILE_ONLY, Port
from stacks.options import ComponentSettings, RestartSettings
from stacks.releases import GITHUB_API, Release, Url

VARIABLES = {
    "RELAY_HOST": "relays.*gate.host",
    "RELAY_ALLOW_OFFLINE": "relays.*gate.allow_offline",
    "RELAY_ALLOW_NAMES": "relays.*gate.allow_names",
    "RELAY_ALLOW_ADDRESSES": "relays.*gate.allow_addresses",
    "RELAY_RESERVED_NAMES": "relays.*gate.reserved_names",
    "VIAPROXY_HOST": "relays.*viaproxy.host",
    "GEYSER_HOST": "relays.*geyser.host",
}

MAX_LIST = 10_000


def _split_commas(value: object) -> object:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


def _address(text: str) -> str:
    try:
        return str(ip_address("127.0.0.1" if text == "localhost" else text))
    except ValueError:
        raise ValueError(f"{text!r} is no IP address; use 127.0.0.1 for this machine or 0.0.0.0 for all") from None


def _network(text: str) -> str:
    try:
        ip_network(text, strict=False)
    except ValueError:
        raise ValueError(f"{text!r} is no IP address or range; write it as 192.168.1.7 or 192.168.1.0/24") from None
    return text


def _not_everyone(networks: list[str]) -> list[str]:
    if any(ip_network(text, strict=False).prefixlen == 0 for text in networks):
        raise ValueError("that range is every address; list only the machines that run your bots")
    return networks


Host = Annotated[str, AfterValidator(_address)]
Networks = Annotated[
    list[Annotated[str, AfterValidator(_network)]], Field(max_length=MAX_LIST), BeforeValidator(_split_commas)
]
Names = Annotated[
    list[Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]{1,16}$")]],
    Field(max_length=MAX_LIST),
    BeforeValidator(_split_commas),
]
Label = Annotated[str, Field(pattern=r"^[^\x00-\x1f\x7f]+$", max_length=64)]
RelayName = Annotated[str, Field(max_length=64)]


class GateSettings(ComponentSettings):
    kind: Literal["gate"] = Field("gate", description="The built-in listener that players join.")
    host: Host = Field("127.0.0.1", description="Where it listens; 0.0.0.0 opens it to other machines.")
    port: Port | None = Field(None, description="Its port, if not `minecraft.port`.")
    allow_offline: bool = Field(
        False, description="Let other machines reach an offline-mode server, through it or a relay chained to it."
    )
    allow_names: Names = Field([], description="If not empty, only these players may join.")
    allow_addresses: Networks = Field([], description="If not empty, only these addresses and ranges may connect.")
    banned_addresses: Networks = Field([], description="Addresses and ranges that may not connect.")
    reserved_names: Names = Field([], description="Names of other machines' bots, refused like those of our own.")
    connections_per_minute: int = Field(120, ge=1, le=100_000, description="The most that one address may open.")
    max_connections: int = Field(400, ge=1, le=10_000, description="The most players that it carries at once.")


class PrivateSettings(ComponentSettings):
    kind: Literal["private"] = Field("private", description="The listener for bots on other machines.")
    host: Host = Field("0.0.0.0", description="Where it listens.")
    port: Port = Field(25566, description="Its port.")
    allow_addresses: Annotated[Networks, AfterValidator(_not_everyone)] = Field(
        [], description="The only addresses and ranges that may connect; required."
    )
    max_connections: int = Field(400, ge=1, le=10_000, description="The most players that it carries at once.")


class ViaProxySettings(ComponentSettings):
    kind: Literal["viaproxy"] = Field("viaproxy", description="ViaProxy, for Java clients of other versions.")
    host: Host = Field("127.0.0.1", description="Where it listens; 0.0.0.0 opens it to other machines.")
    port: Port = Field(25568, description="Its port.")
    via: RelayName | None = Field(None, description="The gate that it leads to, if not the first.")
    release: Release = Field("v3.4.12", description="The tag of the ViaProxy release.")
    heap_mb: int = Field(512, ge=300, le=65_536, description="Its Java heap, in MB.")
    download_api: Url = Field(GITHUB_API, description="Where releases are looked up.", json_schema_extra=FILE_ONLY)


class GeyserSettings(ComponentSettings):
    kind: Literal["geyser"] = Field("geyser", description="Geyser, for Bedrock clients.")
    host: Host = Field("127.0.0.1", description="Where it listens; 0.0.0.0 opens it to other machines.")
    port: Port = Field(19132, description="Its UDP port.")
    via: RelayName | None = Field(None, description="The relay that it leads to; else the first ViaProxy or gate.")
    release: Release = Field("latest", description="The Geyser version; its newest build is looked up at each start.")
    heap_mb: int = Field(512, ge=256, le=65_536, description="Its Java heap, in MB.")
    download_api: Url = Field(
        "https://download.geysermc.org", description="Where builds are looked up.", json_schema_extra=FILE_ONLY
    )


class FriendsSettings(ComponentSettings):
    kind: Literal["friends"] = Field("friends", description="Lists the world on an Xbox account's Friends tab.")
    program: Literal["beacon", "nether2rak"] = Field("beacon", description="Beacon, or its forerunner nether2rak.")
    path: Path | None = Field(None, description="The program's file, in place of a download; nether2rak needs it.")
    via: RelayName | None = Field(None, description="The Geyser that it leads to, if not the first.")
    release: Release = Field("latest", description="The tag of the Beacon release; `latest` is pinned once installed.")
    world_name: Label = Field("Craftdeck", description="The world's name on the Friends tab.")
    host_name: Label = Field("Craftdeck", description="The host's name on the Friends tab.")
    accept_friends: bool = Field(False, description="Accept every friend request, so that anyone can join.")
    restart: RestartSettings = Field(
        RestartSettings(initial=5, maximum=600), description="Slower than most, since each start signs in to Microsoft."
    )
    download_api: Url = Field(GITHUB_API, description="Where releases are looked up.", json_schema_extra=FILE_ONLY)


def _gate_by_default(value: Any) -> Any:
    return {"kind": "gate", **value} if isinstance(value, dict) else value


RelaySettings = Annotated[
    GateSettings | PrivateSettings | ViaProxySettings | GeyserSettings | FriendsSettings,
    Field(discriminator="kind"),
    BeforeValidator(_gate_by_default),
]
