"""Why a server ended, from its last lines. Each pattern starts where its message does, so chat cannot pass for one."""

import re
from collections.abc import Callable
from pathlib import Path

from stacks.minecraft import crash_reports
from stacks.minecraft.console import PREFIX
from stacks.minecraft.log_problems import CLASS_FILE_OFFSET
from supervisor.spec import Diagnosis

EULA_URL = "https://aka.ms/MinecraftEULA"
_THROWN = r'(?:Exception in thread "[^"]*" |Caused by: |Terminating due to )?'


def _when(message: str, cause: str | Callable[[re.Match[str]], str], *, blocks: bool = False) -> Diagnosis:
    return Diagnosis(re.compile(rf"^(?:{PREFIX})?\s*(?:{message})"), cause, blocks)


def _java_too_old(found: re.Match[str]) -> str:
    needed = int(found[1]) - CLASS_FILE_OFFSET
    return f"The server needs Java {needed}, and got an older one. Set minecraft.java_version to {needed}."


def diagnoses(port: int, folder: Path | None = None) -> tuple[Diagnosis, ...]:
    return (
        _when(
            "You need to agree to the EULA",
            f"The server wants its EULA accepted. Read {EULA_URL} and set MINECRAFT_EULA=1.",
            blocks=True,
        ),
        _when(
            # The sandbox: max-players in server.properties is "ten". Set it to a whole number from 0 to 20.
            r'([\w-]+) in server\.properties (is ".{0,100}"\. Set it to .{1,100})',
            lambda found: f"The property {found[1]} {found[2]}",
            blocks=True,
        ),
        _when(
            # Not after "Caused by", which is how a server that runs on reports a plugin that is too new.
            r'(?:Exception in thread "[^"]*" )?java\.lang\.UnsupportedClassVersionError: '
            r".*?(?:class file|major\.minor) version (\d+)\.",
            _java_too_old,
            blocks=True,
        ),
        _when(
            r"Unsupported Java detected .*Only up to Java (\d+)",
            lambda found: f"This Java is too new for the server. Set minecraft.java_version to {found[1]}.",
            blocks=True,
        ),
        _when(
            "You are using a headless JRE distribution",
            "Paper needs Java's AWT library, which this Java lacks. Set minecraft.java to a full runtime.",
            blocks=True,
        ),
        _when(
            r"Cannot run server in a directory with ! or \+|Paperclip may not run in a directory containing",
            "Paper cannot run from a path that has ! or + in it. Move the data and cache folders.",
            blocks=True,
        ),
        _when(
            "Error: (?:Invalid or corrupt jarfile|Unable to access jarfile|Could not find or load main class)"
            "|no main manifest attribute",
            "Java cannot run the server's jar. Check that minecraft.jar is a whole server jar.",
            blocks=True,
        ),
        _when(
            r"Unrecognized (?:VM )?option:? (.{1,100})",
            lambda found: f"Java does not know the option {found[1]}. Remove it from minecraft.java_arguments.",
            blocks=True,
        ),
        _when(
            "Incompatible mod(?:s found| set)!|Mod resolution (?:failed|encountered an incompatible mod set)",
            "The mods do not fit each other or this version. The log names them; change the mods folder.",
            blocks=True,
        ),
        _when(
            r"\*{4} FAILED TO BIND TO PORT",
            f"The server's own port {port} is taken by another program. Stop that program.",
        ),
        _when(
            rf"{_THROWN}(?:[\w.$]+: )?[/.][^<]*session\.lock: already locked",
            "Another server has this world open. Stop that one, and do not delete session.lock.",
        ),
        _when(
            rf"{_THROWN}(?:[\w.]+Exception: )?java\.lang\.OutOfMemoryError",
            "The server ran out of memory. Raise minecraft.heap_mb, or lower view-distance.",
        ),
        _when(
            "Could not reserve enough space for|There is insufficient memory for the Java Runtime",
            "Java cannot get the memory for its heap. Lower minecraft.heap_mb.",
        ),
        _when(
            r"# +SIGILL \(",
            "Java crashed on an instruction that this processor lacks. Set minecraft.java_version to another "
            "version, or minecraft.java to another build.",
            blocks=True,
        ),
        _when(
            r"# C +\[(?:libasyncProfiler|spark-)",
            "The spark profiler crashed Java, as it does on a Java newer than the server was made for. Unset "
            "minecraft.java_version and minecraft.java, or set spark.enabled to false in config/paper-global.yml.",
        ),
        _when(
            r"# (\S.{0,300}hs_err_pid\d+\.log)|# A fatal error has been detected by the Java Runtime",
            lambda found: (
                "Java itself crashed. Use the Java version that the server was made for, and remove any "
                f"plugin with native code. Its report is {found[1] or 'an hs_err file in the server folder'}."
            ),
        ),
        _when(
            rf"{_THROWN}java\.[\w.]+Exception: .*No space left on device",
            "The disk is full. Free some space, for example by deleting old backups.",
        ),
        _when(
            r"A single server tick took|Considering it to be crashed|The server has stopped responding!",
            "The server hung, and its own watchdog ended it.",
        ),
        _when(
            r"[\w.]+: Ticking ((?:block )?entity)$",
            lambda found: crash_reports.explain_ticking(folder, found[1]),
        ),
        _when(
            r"This crash report has been saved to: (.{1,300})",
            lambda found: crash_reports.explain(folder, found[1]),
        ),
    )
