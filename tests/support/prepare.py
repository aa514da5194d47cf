"""Installs what the tests need beyond Python packages: Chromium and a Java compiler."""

import os
import shutil
import subprocess
import sys

from tests.support.browser import chromium_path


def apt_install(package):
    if os.geteuid() != 0 or not shutil.which("apt-get"):
        return False
    environment = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    for arguments in (["update"], ["install", "-y", package]):
        subprocess.run(["apt-get", "-qq", *arguments], env=environment, stdout=subprocess.DEVNULL, check=True)
    return True


if __name__ == "__main__":
    if not chromium_path() and not apt_install("chromium"):
        subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"], check=True)
    if not shutil.which("javac") and not apt_install("default-jdk"):
        sys.exit("The tests need a JDK, version 17 or newer. Install one, and put javac on PATH.")
