"""Unpacking Node and Java, on Pythons with and without tarfile's filter."""

import io
import subprocess
import tarfile

import pytest

from common.archives import extract
from common.errors import InstallFailed
from tests.support.panel import ROOT


def tar(path, *entries):
    with tarfile.open(path, "w:gz") as archive:
        for name, kind, link in entries:
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname, entry.mode = kind, link, 0o4755
            entry.size = 4 if kind == tarfile.REGTYPE else 0
            archive.addfile(entry, io.BytesIO(b"text"))
    return path


def test_the_systems_own_python_unpacks_a_runtime(tmp_path):
    """On Debian 12 that is 3.11.2, whose tarfile has no filter."""
    archive = tar(
        tmp_path / "node.tar.gz",
        ("node/bin/npm", tarfile.SYMTYPE, "../lib/npm.js"),
        ("node/lib/npm.js", tarfile.REGTYPE, ""),
        ("node/lib/same.js", tarfile.LNKTYPE, "node/lib/npm.js"),
    )
    code = "import sys, pathlib, common.archives as a; a.extract(*map(pathlib.Path, sys.argv[1:]))"
    subprocess.run(["/usr/bin/python3", "-B", "-c", code, archive, tmp_path / "out"], cwd=ROOT, check=True)
    for name in ("bin/npm", "lib/same.js"):
        file = tmp_path / "out/node" / name
        assert (file.read_text(), file.stat().st_mode & 0o7777) == ("text", 0o755)


@pytest.mark.parametrize(
    "entries",
    [
        [("../escaped", tarfile.REGTYPE, "")],
        [("up", tarfile.SYMTYPE, ".."), ("up/escaped", tarfile.REGTYPE, "")],
        [("up", tarfile.SYMTYPE, "../escaped")],
        [("hard", tarfile.LNKTYPE, "../bad.tar.gz")],
        [("loop", tarfile.SYMTYPE, "loop"), ("loop/x", tarfile.REGTYPE, "")],
        [("pipe", tarfile.FIFOTYPE, "")],
    ],
)
def test_what_leaves_the_folder_is_refused(tmp_path, entries):
    with pytest.raises(InstallFailed, match="Cannot unpack"):
        extract(tar(tmp_path / "bad.tar.gz", *entries), tmp_path / "out")
    assert not (tmp_path / "escaped").exists()
