"""Say in a sentence or two what a server's crash report holds."""

import contextlib
import re
from pathlib import Path

_MAX_BYTES = 1 << 20
_DESCRIPTION = re.compile(r"^Description: (.+)", re.MULTILINE)
_ERROR = re.compile(r"^(?:Caused by: )?(?:\w+\.)+([\w$]*(?:Exception|Error)\b.*)", re.MULTILINE)
_TICKED = re.compile(
    r"^-- (Block entity|Entity) being ticked --\s+Details:\s+(?:Name|Entity Type): (\S+)", re.MULTILINE
)
_PLACE = re.compile(r"Block location: World: \(([-\d, ]+)\)")
_SUSPECTS = re.compile(r"^\s*Suspected Mods?: *\s*(?!NONE|None|Unknown)(\w.{0,80}?\))", re.MULTILINE)


def explain(folder: Path, logged_path: str) -> str:
    """Only the file's name is taken from the log, so no line can have another file read."""
    report, found = folder / "crash-reports" / Path(logged_path).name, None
    with contextlib.suppress(OSError, ValueError):
        if report.is_file():
            with report.open("rb") as file:
                found = summary(file.read(_MAX_BYTES).decode(errors="replace"))
    return found or "The server crashed."


def summary(report: str) -> str | None:
    if not (description := _DESCRIPTION.search(report)):
        return None
    errors = _ERROR.findall(report[description.end() :].partition("A detailed walkthrough")[0])
    error = errors[-1].strip()[:200] if errors else "no error named"  # the last is the root cause
    text = f"The server crashed: {description[1].strip()[:100]} ({error})."
    if suspects := _SUSPECTS.search(report):
        text += f" The report suspects the mod {suspects[1]}."
    if ticked := _TICKED.search(report):
        place = _PLACE.search(report, ticked.end())
        where = f" at {place[1]}" if place else ""
        return f"{text} The {ticked[1].lower()} {ticked[2][:100]}{where} causes it. If it recurs, restore a backup."
    if error.startswith("OutOfMemoryError"):
        return f"{text} Raise minecraft.heap_mb, or use fewer plugins and mods."
    return f"{text} If it recurs, undo the last change to the plugins, the mods or their configuration."
