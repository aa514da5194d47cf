"""The one unpacker, on Pythons with and without tarfile's filter."""

import io
import subprocess
import tarfile
import zipfile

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


def test_a_zip_as_other_systems_pack_it_gives_the_same_files(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name in ("/", "/top\\sub\\file", "__MACOSX/top/._file", "top/._file"):
            archive.writestr(name, "" if name == "/" else "text")
    extract(tmp_path / "a.zip", tmp_path / "out")
    assert [path for path in (tmp_path / "out").rglob("*") if path.is_file()] == [tmp_path / "out/top/sub/file"]


def test_links_can_be_left_out_and_the_size_is_bounded(tmp_path):
    archive = tar(tmp_path / "a.tar.gz", ("link", tarfile.SYMTYPE, "/elsewhere"), ("file", tarfile.REGTYPE, ""))
    extract(archive, tmp_path / "out", links=False)
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["file"]
    with pytest.raises(InstallFailed, match="more than the limit"):
        extract(archive, tmp_path / "small", links=False, max_bytes=3)


def test_a_zip_of_too_many_files_is_refused_before_any_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr("common.archives.MAX_ENTRIES", 2)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name in "abc":
            archive.writestr(name, "text")
    with pytest.raises(InstallFailed, match="more than"):
        extract(tmp_path / "a.zip", tmp_path / "out")
    assert not list((tmp_path / "out").iterdir())
