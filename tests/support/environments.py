"""Virtual environments that hold only the named packages, made in a moment by linking to those of the tests."""

import shutil
import subprocess
import sys
import sysconfig
from importlib import metadata

from tests.support.panel import ROOT


def pinned_packages(*, local=True):
    """`local` includes those that only the local brain needs."""
    pinned = {line.partition("==")[0] for line in (ROOT / "requirements.txt").read_text().splitlines()}
    return list(pinned if local else pinned - {"llama-cpp-python", "llguidance"})


def copy_checkout(folder):
    """The working tree, as a fresh clone would have it."""
    listed = subprocess.check_output(["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], cwd=ROOT)
    for name in filter(lambda name: (ROOT / name).is_file(), listed.decode().split("\0")):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)


def environment_with(folder, packages, python=sys.executable):
    """Returns its python."""
    subprocess.run([python, "-m", "venv", "--without-pip", folder], check=True)
    site = sysconfig.get_path("purelib", "venv", {"base": folder})
    for distribution in map(metadata.distribution, packages):
        for entry in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
            link = folder / site / entry
            if not link.exists():
                link.symlink_to(distribution.locate_file(entry))
    return folder / "bin" / "python"
