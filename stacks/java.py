"""Find a Java runtime of the right version on this machine, or download Temurin."""

import os
import platform
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

from common.downloads import NotPublished, download, fetch_json, locked
from common.errors import InstallFailed
from supervisor.spec import Blocked, Preparation

TEMURIN_API = "https://api.adoptium.net"
_SYSTEM_HOMES = ("usr/lib/jvm/*", "opt/java/*", "Library/Java/JavaVirtualMachines/*/Contents/Home")
_ARCHITECTURES = {"x86_64": "x64", "amd64": "x64", "arm64": "aarch64", "armv7l": "arm"}
_VERSION = re.compile(r'(?:JAVA_VERSION=|version )"(?:1\.)?(\d+)')
_FIRST_MODERN = 17  # what was written for an older Java often breaks on a newer one


def find_java(major: int, cache: Path, preparation: Preparation, *, api: str = TEMURIN_API) -> Path:
    """The `java` program that best suits something built for Java `major`."""
    if major == 16:  # it has no runtime releases, and what asks for it runs on 17
        major = 17
    installed = [(version, java) for java in _candidates(cache) if (version := java_version(java))]
    suitable = [(version, java) for version, java in installed if version == major or version > major >= _FIRST_MODERN]
    if suitable:
        return min(suitable, key=lambda found: found[0])[1]
    return _install_temurin(major, cache, preparation, api)


def java_version(java: Path) -> int | None:
    """Its major version, or None if it is no working Java."""
    if not os.access(java, os.X_OK):
        return None
    release = java.resolve().parents[1] / "release"
    try:
        if release.is_file():
            text = release.read_text(errors="replace")
        else:
            text = subprocess.run(
                [java, "-version"], capture_output=True, text=True, timeout=30, env={"PATH": os.defpath}
            ).stderr
    except (OSError, subprocess.TimeoutExpired):
        return None
    found = _VERSION.search(text)
    return int(found[1]) if found else None


def _candidates(cache: Path) -> list[Path]:
    on_path = shutil.which("java")
    homes = [home for pattern in _SYSTEM_HOMES for home in sorted(Path("/").glob(pattern))]
    homes += sorted((cache / "java").glob("temurin-*"))
    return ([Path(on_path)] if on_path else []) + [home / "bin" / "java" for home in homes]


def _install_temurin(major: int, cache: Path, preparation: Preparation, api: str) -> Path:
    home = cache / "java" / f"temurin-{major}"
    java = home / "bin" / "java"
    with locked(home, preparation.progress):
        if java_version(java):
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
        _unpack(archive, home)
        archive.unlink()
    return java


def _temurin_package(major: int, api: str) -> dict[str, str]:
    machine = platform.machine().lower()
    system = "mac" if platform.system() == "Darwin" else "linux"
    if Path("/etc/alpine-release").exists():
        system = "alpine-linux"
    query = f"architecture={_ARCHITECTURES.get(machine, machine)}&os={system}&image_type=jre"
    try:
        releases = fetch_json(f"{api.rstrip('/')}/v3/assets/latest/{major}/hotspot?{query}")
    except NotPublished:
        releases = []
    if not releases:
        raise Blocked(f"Java {major} is needed, and Temurin has none for {system} on {machine}. Install Java {major}.")
    package: dict[str, str] = releases[0]["binary"]["package"]
    return package


def _unpack(archive: Path, home: Path) -> None:
    staging = home.with_name(f".{home.name}")
    shutil.rmtree(staging, ignore_errors=True)
    try:
        with tarfile.open(archive) as tar:
            tar.extractall(staging, filter="data")
        java = next(staging.glob("**/bin/java"), None)
        if java is None:
            raise InstallFailed(f"{archive.name} holds no Java runtime.")
        shutil.rmtree(home, ignore_errors=True)
        java.parents[1].rename(home)
    except tarfile.TarError as error:
        raise InstallFailed(f"Cannot unpack {archive.name}: {error}.") from error
    finally:
        shutil.rmtree(staging, ignore_errors=True)
