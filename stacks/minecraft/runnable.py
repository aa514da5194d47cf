"""Decides whether a file in the server's folder could make the server run code. What is not known to be data could."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import yaml

from common.units import MB

_DATA_SUFFIXES = {
    *(".txt", ".md", ".log", ".csv", ".lang", ".properties", ".yml", ".yaml", ".json", ".json5", ".toml"),
    *(".conf", ".cfg", ".ini", ".png", ".jpg", ".jpeg", ".ogg"),
    *(".dat", ".dat_old", ".mca", ".mcc", ".nbt", ".snbt", ".mcmeta", ".mcfunction", ".schem", ".schematic"),
}
PROGRAM_FOLDERS = {"libraries", "versions", "cache", "bundler", "node_modules"}
# These name the jar to start, or the arguments of Java.
_LAUNCHER_FILE = re.compile(r".*-launch(er)?\.properties|.*args\.txt")
# Java's YAML readers can be told to construct any class.
_JAVA_TAG = re.compile(rb"!![\w%]+[.%]|!<|%TAG")
_MAX_YAML_BYTES = 4 * MB
# Settings that say what to run or where to find it, each with its harmless default. Paper copies over a plugin any
# file in its update-folder that has that plugin's name inside, whatever the file is called.
_PLACES = {
    "spigot.yml": {"restart-script": "./start.sh"},
    "bukkit.yml": {"update-folder": "update", "world-container": "."},
}
# With one of these, a zip can name code to run or to download, even if it holds none.
_DESCRIPTORS = ("meta-inf/manifest.mf", "plugin.yml", "paper-plugin.yml", "fabric.mod.json")


def why_it_could_run(path: PurePosixPath, content: Path, existing: Path) -> str | None:
    """`content` holds what would replace `existing`, which is at `path` within the server's folder."""
    name, folders = path.name.lower(), [part.lower() for part in path.parts[:-1]]
    suffix = PurePosixPath(name).suffix
    if any(part.startswith(".") for part in folders) or PROGRAM_FOLDERS.intersection(folders[:1]):
        return "that folder holds the server's own programs"
    if _LAUNCHER_FILE.fullmatch(name) or (existing.is_file() and _is_program(existing)):
        return "it is a program, or says which one to start"
    if suffix == ".zip" and folders[-1:] == ["datapacks"]:
        return "it is also a plugin, a mod or a program" if _holds_code(content) else None
    if suffix not in _DATA_SUFFIXES:
        return "only settings, text, pictures, world data and data packs are known not to"
    if zipfile.is_zipfile(content):
        return "it is an archive or a jar under another name"
    return _why_yaml_could_run(name, content, existing) if suffix in (".yml", ".yaml") else None


def _is_program(file: Path) -> bool:
    with file.open("rb") as opened:
        return opened.read(4).startswith((b"#!", b"\x7fELF"))


def _holds_code(archive: Path) -> bool:
    try:
        with zipfile.ZipFile(archive) as opened:
            names = [name.lower().rstrip("/") for name in opened.namelist()]
            return any(name.endswith((".class", ".jar")) or name in _DESCRIPTORS for name in names)
    except zipfile.BadZipFile:
        return True  # Java may read what Python cannot


def _why_yaml_could_run(name: str, content: Path, existing: Path) -> str | None:
    if content.stat().st_size > _MAX_YAML_BYTES:
        return f"a YAML file of more than {_MAX_YAML_BYTES // MB} MB cannot be checked"
    if _JAVA_TAG.search(content.read_bytes().replace(b"\0", b"")):  # without the NULs, UTF-16 is searched too
        return "it has a YAML tag that names a Java class"
    for setting, default in _PLACES.get(name, {}).items():
        try:
            known = {default, *(_values_of(setting, existing) if existing.is_file() else ())}
            if not set(_values_of(setting, content)) <= known:
                return f"it changes {setting}, which decides what the server runs"
        except (yaml.YAMLError, RecursionError):
            return f"it is not valid YAML, so its {setting} cannot be checked"
    return None


def _values_of(setting: str, file: Path) -> Iterator[str]:
    nodes, seen = [yaml.compose(file.read_bytes(), yaml.SafeLoader)], set()
    while nodes:
        if id(node := nodes.pop()) in seen:  # aliases
            continue
        seen.add(id(node))
        if isinstance(node, yaml.SequenceNode):
            nodes += node.value
        for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
            nodes.append(value)
            if not isinstance(key, yaml.ScalarNode) or key.tag.endswith("binary") or setting in key.value:
                yield value.value if isinstance(value, yaml.ScalarNode) else "a list or mapping"
