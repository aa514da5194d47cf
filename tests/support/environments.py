"""Virtual environments that hold only the named packages, made in a moment by linking to those of the tests."""

import subprocess
import sys
import sysconfig
from importlib import metadata

from tests.support.panel import ROOT


def pinned_packages():
    return list({line.partition("==")[0] for line in (ROOT / "requirements.txt").read_text().splitlines()})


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
