"""Find a Java runtime of the right version on this machine, or download Temurin."""

import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

from common.downloads import NotPublished, download, fetch_json, locked
from common.errors import InstallFailed
from stacks.install import runtimes
from supervisor.spec import Blocked, Preparation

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
    usable = (found for found in sorted(suitable, key=lambda found: found[0]) if _works(found[1], cache))
    version, java = next(usable, (None, None))
    if java and (version == major or not exact):
        return java
    try:
        return _install_temurin(major, cache, preparation, api)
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
        answer = subprocess.run([java, "-version"], capture_output=True, timeout=60, env={"PATH": os.defpath})
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return answer.stderr.decode(errors="replace")


def _works(java: Path, cache: Path) -> bool:
    """The system's Java is trusted. One in the cache may have been cut short."""
    if not java.is_relative_to(cache):
        return True
    return runtimes.is_whole(java.parents[1]) and bool(_VERSION.search(_run_for_version(java)))


def _candidates(cache: Path) -> list[Path]:
    on_path = shutil.which("java")
    homes = [home for pattern in _SYSTEM_HOMES for home in sorted(Path("/").glob(pattern))]
    homes += sorted((cache / "java").glob("temurin-*"))
    return ([Path(on_path)] if on_path else []) + [home / "bin" / "java" for home in homes]


def _install_temurin(major: int, cache: Path, preparation: Preparation, api: str) -> Path:
    home = cache / "java" / f"temurin-{major}"
    java = home / "bin" / "java"
    with locked(home, preparation.progress):
        if java_version(java) == major and _works(java, cache):  # another component has just installed it
            return java
        preparation.progress(f"Looking for Java {major}")
        package = _temurin_package(major, api)
        archive = download(
            package["link"],
            home.with_name(f"java-{major}.tar.gz"),
            digest=("sha256", package["checksum"]),
            progress=preparation.progress,
        )
        preparation.progress(f"Unpacking Java {major}")
        runtimes.unpack(archive, home, "bin/java")
    return java


def _temurin_package(major: int, api: str) -> dict[str, str]:
    machine = platform.machine().lower()
    system = "alpine-linux" if Path("/etc/alpine-release").exists() else "linux"
    query = f"architecture={_ARCHITECTURES.get(machine, machine)}&os={system}&image_type=jre"
    try:
        releases = fetch_json(f"{api.rstrip('/')}/v3/assets/latest/{major}/hotspot?{query}")
    except NotPublished:
        releases = []
    if not releases:
        raise Blocked(f"Java {major} is needed, and Temurin has none for {system} on {machine}. Install Java {major}.")
    package: dict[str, str] = releases[0]["binary"]["package"]
    return package
