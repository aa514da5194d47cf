"""The command that starts a Java server, with its jar, runtime and heap."""

import json
import re
import zipfile
from collections.abc import Callable
from pathlib import Path

from stacks.java import find_java
from stacks.minecraft import releases, world
from stacks.minecraft.folder import ServerFolder
from stacks.minecraft.settings import VERSION_PATTERN, MinecraftSettings
from supervisor.spec import Blocked, Launch, Preparation

_PANEL_MB = 512
_HEAP_SHARE = 0.75  # Java uses about a third as much again outside its heap
_SMALLEST_HEAP_MB = 512
_LARGEST_HEAP_MB = 8192
_USUAL_JAVA = 17  # for a jar that does not say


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
) -> Launch:
    """`back_up` is called before a world meets another version."""
    saved = folder.world_version()
    if settings.flavour == "jar":
        jar = folder.path / (settings.jar or Path("server.jar")).expanduser()
        version, major = _describe_jar(jar)
        _refuse_downgrade(version, saved, settings)
    else:
        wanted = settings.version or saved or folder.pinned_version()
        _refuse_downgrade(wanted, saved, settings)
        release, jar = releases.install(settings.flavour, wanted, settings.sources, cache, preparation)
        version, major = release.version, release.java
    java = settings.java or find_java(settings.java_version or major, cache, preparation, api=settings.sources.temurin)
    if version:
        _pin(folder, version, saved, back_up)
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


def _refuse_downgrade(version: str | None, saved: str | None, settings: MinecraftSettings) -> None:
    if version and saved and releases.is_older(version, saved, settings.sources):
        fix = f"Use a jar of {saved}" if settings.flavour == "jar" else f"Set MINECRAFT_VERSION to {saved}"
        raise Blocked(
            f"The world was saved by {saved}, and the older {version} would damage it. "
            f"{fix} or newer, or restore a backup from {version}."
        )


def _pin(folder: ServerFolder, version: str, saved: str | None, back_up: Callable[[], object]) -> None:
    if folder.has_world():
        # If it is pinned already, an earlier try took the backup and then failed to start.
        if version not in (saved, folder.pinned_version()):
            back_up()
        world.identify(folder.world, version)
    folder.pin_version(version)


def _describe_jar(jar: Path) -> tuple[str | None, int]:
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
        return None, _USUAL_JAVA
