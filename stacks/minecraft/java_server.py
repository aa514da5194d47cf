"""The command that starts a Java server, with its jar, runtime and heap."""

import json
import re
import zipfile
from collections.abc import Callable
from pathlib import Path

from stacks.install.releases import Installed
from stacks.java import find_java
from stacks.minecraft import releases, world
from stacks.minecraft.compatibility import Compatibility
from stacks.minecraft.flavours import flavour_of
from stacks.minecraft.folder import ServerFolder
from stacks.minecraft.settings import VERSION_PATTERN, MinecraftSettings
from stacks.versions import identifier
from supervisor.spec import Blocked, Launch, Preparation

_PANEL_MB = 512
_HEAP_SHARE = 0.75  # Java uses about a third as much again outside its heap
_SMALLEST_HEAP_MB = 512
_LARGEST_HEAP_MB = 8192
_USUAL_JAVA = 17  # for a jar that does not say


class Downgrade(Blocked):
    """The version is older than the world."""


def heap_mb(memory_limit: int, reserved: int) -> int:
    """Both arguments are bytes."""
    spare = ((memory_limit - reserved) >> 20) - _PANEL_MB
    return min(max(int(spare * _HEAP_SHARE), _SMALLEST_HEAP_MB), _LARGEST_HEAP_MB)


def java_launch(
    settings: MinecraftSettings,
    folder: ServerFolder,
    *,
    cache: Path,
    heap: int,
    preparation: Preparation,
    back_up: Callable[[], object],
    compatibility: Compatibility,
) -> Launch:
    """`back_up` is called before a world meets another version."""
    saved, why = folder.world_version(), ""
    if not flavour_of(settings.flavour).maker:
        jar = folder.path / (settings.jar or Path("server.jar")).expanduser()
        version, major = _describe_jar(jar)
        if version:
            _refuse_downgrade(version, saved, settings)
            compatibility.require(version, saved, preparation)
    else:
        version, release, why = _download(settings, folder, cache, preparation, compatibility)
        jar, major = release.file, release.facts["java"]
    major = settings.java_version or major
    java = settings.java or find_java(
        major or _USUAL_JAVA, cache, preparation, api=settings.sources.temurin, exact=major is not None
    )
    if why:
        preparation.log(why)
    if version:
        _prepare_world(folder, version, saved, back_up)
        folder.pin_version(version, why)
    options = [
        f"-Xms{min(heap, _SMALLEST_HEAP_MB)}M",
        f"-Xmx{heap}M",
        "-XX:+ExitOnOutOfMemoryError",  # else it may live on, broken
        "-Dlog4j2.formatMsgNoLookups=true",  # blunts Log4Shell on 1.17 to 1.18
        "-Dfile.encoding=UTF-8",
        "-Dstdout.encoding=UTF-8",
        *settings.java_arguments,
    ]
    return Launch((str(java.expanduser()), *options, "-jar", str(jar), "nogui"), cwd=folder.path)


def _download(
    settings: MinecraftSettings, folder: ServerFolder, cache: Path, preparation: Preparation, fit: Compatibility
) -> tuple[str, Installed, str]:
    """The version, its jar, and why it was chosen if that needs saying."""
    saved = folder.world_version()

    def install(version: str, why: str = "") -> tuple[str, Installed, str]:
        _refuse_downgrade(version, saved, settings)
        fit.require(version, saved, preparation)
        return version, releases.install(settings.flavour, version, settings.sources, cache, preparation), why

    if settings.version:
        return install(identifier(settings.version))
    if not saved:
        return install(*fit.choose(settings, folder.pinned_version(), preparation))
    try:
        return install(identifier(saved))
    except releases.NoSuchVersion:
        return install(*fit.successor(saved, settings, preparation))


def _refuse_downgrade(version: str, saved: str | None, settings: MinecraftSettings) -> None:
    if saved and releases.is_older(version, identifier(saved), settings.sources):
        fix = "the Options tab" if flavour_of(settings.flavour).maker else "another jar"
        raise Downgrade(
            f"The world was saved by {saved}, and the older {version} would damage it. To play {version}, restore a "
            f"backup from that version or start a new world. To keep this world, use {fix} to run {saved} or newer."
        )


def _prepare_world(folder: ServerFolder, version: str, saved: str | None, back_up: Callable[[], object]) -> None:
    if folder.has_world():
        # If it is pinned already, an earlier try took the backup and then failed to start.
        if version not in (saved and identifier(saved), folder.pinned_version()):
            back_up()
        world.identify(folder.world, version)


def _describe_jar(jar: Path) -> tuple[str | None, int | None]:
    """The game and Java versions, which vanilla and Paper jars state in version.json."""
    try:
        with zipfile.ZipFile(jar) as archive, archive.open("version.json") as file:
            stated = json.loads(file.read(1 << 16))
        version = str(stated["id"]).partition(" / ")[0]  # 1.14 appends a hash
        return version if re.fullmatch(VERSION_PATTERN, version) else None, int(stated.get("java_version", 8))
    except (OSError, zipfile.BadZipFile) as error:
        problem = "is no jar" if isinstance(error, zipfile.BadZipFile) else f"cannot be read ({error.strerror})"
        raise Blocked(f"{jar} {problem}. Put the server there, or set minecraft.jar.") from error
    except (KeyError, ValueError, TypeError):
        return None, None
