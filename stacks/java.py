"""Find a Java runtime of the right version on this machine, or download Temurin."""

import os
import platform
import re
import shutil
from functools import partial
from pathlib import Path

from common.downloads import Asset, NotPublished, fetch_json
from common.errors import InstallFailed
from stacks.install.cache import entry_path, keep, runtime, sealed_facts
from supervisor import direct
from supervisor.spec import Blocked, Launch, Preparation

TEMURIN_API = "https://api.adoptium.net"
_SYSTEM_HOMES = ("usr/lib/jvm/*", "opt/java/*")
_ARCHITECTURES = {"x86_64": "x64", "amd64": "x64", "arm64": "aarch64", "armv7l": "arm"}
_VERSION = re.compile(r'(?:JAVA_VERSION=|version )"(?:1\.)?(\d+)')
_FIRST_MODERN = 17  # what was written for an older Java often breaks on a newer one


def find_java(
    major: int, cache: Path, preparation: Preparation, *, api: str = TEMURIN_API, exact: bool = False
) -> Path:
    """The `java` program for something built for Java `major`: that version, or else the closest newer one.

    With `exact`, a newer Java is used only if the right one cannot be downloaded. Paper crashes some newer ones.
    """
    if major == 16:  # it has no runtime releases, and what asks for it runs on 17
        major = 17
    installed = [(version, java) for java in _candidates(cache) if (version := java_version(java))]
    suitable = [(version, java) for version, java in installed if version == major or version > major >= _FIRST_MODERN]
    version, java = min(suitable, key=lambda found: found[0], default=(None, None))
    if java and java.is_relative_to(cache.absolute()):
        keep(java.parents[1])
    if java and (version == major or not exact):
        return java
    try:
        look_up = partial(_temurin_package, major, api, preparation)
        return runtime(entry_path(cache, f"temurin-{major}"), "bin/java", look_up, preparation.progress)
    except (InstallFailed, Blocked) as error:
        if not java:
            raise
        preparation.log(f"Using Java {version} in place of Java {major}, which may crash it. {error}")
        return java


def java_version(java: Path) -> int | None:
    """Its major version, or None if it is no working Java."""
    if not os.access(java, os.X_OK):
        return None
    try:
        text = (java.resolve().parents[1] / "release").read_text(errors="replace")
    except OSError:
        text = _run_for_version(java)
    found = _VERSION.search(text)
    return int(found[1]) if found else None


def _run_for_version(java: Path) -> str:
    try:
        return direct.run(Launch((str(java), "-version")), timeout=60).stderr
    except OSError:
        return ""


def _candidates(cache: Path) -> list[Path]:
    # A version manager's shim looks in the user's home, which a confined child does not have.
    on_path = [Path(java) for java in [shutil.which("java")] if java and Path(java).parent.name != "shims"]
    homes = [home for pattern in _SYSTEM_HOMES for home in sorted(Path("/").glob(pattern))]
    cached = entry_path(cache, "temurin")
    homes += [home for home in sorted(cached.parent.glob("temurin-*")) if sealed_facts(home) is not None]
    return on_path + [home / "bin" / "java" for home in homes]


def _temurin_package(major: int, api: str, preparation: Preparation) -> Asset:
    preparation.progress(f"Looking for Java {major}")
    machine = platform.machine().lower()
    system = "alpine-linux" if Path("/etc/alpine-release").exists() else "linux"
    query = f"architecture={_ARCHITECTURES.get(machine, machine)}&os={system}&image_type=jre"
    try:
        releases = fetch_json(f"{api.rstrip('/')}/v3/assets/latest/{major}/hotspot?{query}")
    except NotPublished:
        releases = []
    if not releases:
        raise Blocked(f"Java {major} is needed, and Temurin has none for {system} on {machine}. Install Java {major}.")
    package = releases[0]["binary"]["package"]
    return Asset(f"java-{major}.tar.gz", package["link"], ("sha256", package["checksum"]))
