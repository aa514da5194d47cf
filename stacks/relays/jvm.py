"""What the relays that are Java programs share."""

import re
from collections.abc import Sequence
from pathlib import Path

from supervisor.spec import Diagnosis, Launch

OVERHEAD_MB = 200  # what a JVM uses beside its heap
DIAGNOSES = (
    Diagnosis(
        re.compile(r"UnsupportedClassVersionError: .*class file version (\d+)"),
        lambda found: f"This release needs Java {int(found[1]) - 44}. Install it, or set `release` to an older one.",
        blocks=True,
    ),
    Diagnosis(re.compile(r"java\.lang\.OutOfMemoryError"), "It ran out of memory. Raise its heap_mb."),
)


def java_launch(java: Path, jar: Path, arguments: Sequence[str], *, heap_mb: int, cwd: Path) -> Launch:
    options = (
        f"-Xmx{heap_mb}m",
        "-XX:+ExitOnOutOfMemoryError",
        "-Djava.awt.headless=true",
        "-DskipUpdateCheck",
        "-Duser.language=en",  # their lines are read in English
        "-Duser.country=US",
    )
    return Launch((str(java), *options, "-jar", str(jar), *arguments), cwd=cwd)
