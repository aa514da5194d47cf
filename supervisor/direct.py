"""Commands that the keeper does not look after: a question to a program of the system, or to adb."""

import os
import subprocess
from typing import Any

from supervisor.boundary import Boundary
from supervisor.spawn import spawn
from supervisor.spec import Launch


def start(launch: Launch, **options: Any) -> subprocess.Popen[Any]:
    """`options` are Popen's."""
    return spawn(Boundary(os.environ).order(launch), **options)


def run(launch: Launch, timeout: float, given: str = "") -> subprocess.CompletedProcess[str]:
    """Raises OSError, which is a TimeoutError if it had to be killed."""
    pipe = subprocess.PIPE
    with start(launch, stdin=pipe, stdout=pipe, stderr=pipe, errors="replace") as process:
        try:
            stdout, stderr = process.communicate(given, timeout)
        except subprocess.TimeoutExpired:
            process.kill()
            raise TimeoutError from None
    return subprocess.CompletedProcess(launch.command, process.returncode, stdout, stderr)
