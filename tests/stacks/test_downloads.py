import hashlib
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from common import downloads
from common.downloads import NotPublished, download, fetch_json, github_asset
from common.errors import InstallFailed
from supervisor.spec import Cancelled
from tests.stacks.minecraft.mirror import Mirror
from tests.support.waiting import NOWHERE

CONTENT = random.Random(0).randbytes(1 << 20)
DIGEST = ("sha256", hashlib.sha256(CONTENT).hexdigest().upper())


@pytest.fixture
def mirror():
    mirror = Mirror()
    mirror.serve("/file", CONTENT)
    yield mirror
    mirror.close()


@pytest.fixture
def fetch(mirror, tmp_path):
    return lambda progress=lambda _: None, digest=DIGEST: download(
        mirror.url + "/file", tmp_path / "file", digest=digest, progress=progress
    ).read_bytes()


@pytest.mark.parametrize("honours_ranges", [True, False])
def test_a_broken_download_resumes(mirror, fetch, tmp_path, honours_ranges):
    mirror.honours_ranges = honours_ranges
    mirror.cut_after["/file"] = 1 << 19
    with pytest.raises(InstallFailed, match="connection broke"):
        fetch()
    assert not (tmp_path / "file").exists()
    shown = []
    assert fetch(shown.append) == CONTENT
    assert mirror.requests == [("/file", None), ("/file", f"bytes={1 << 19}-")]
    assert "of 1.0 MB" in shown[-1]


@pytest.mark.parametrize(
    "left",
    [{"file.part": b"stale"}, {"file.part": CONTENT}, {"file.part": CONTENT * 2}, {"file": b"rotten"}],
    ids=["another file's start", "all of it", "too much", "a damaged cache"],
)
def test_whatever_was_left_the_result_is_right(fetch, tmp_path, left):
    for name, content in left.items():
        (tmp_path / name).write_bytes(content)
    assert fetch() == CONTENT


def test_with_no_hash_two_halves_are_never_joined(fetch, tmp_path):
    (tmp_path / "file.part").write_bytes(b"stale")
    assert fetch(digest=None) == CONTENT


def test_many_callers_share_one_download(mirror, fetch):
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: fetch(), range(4))) == {CONTENT}
    assert len(mirror.requests) == 1


def test_a_wait_for_another_download_can_be_cancelled(fetch, tmp_path):
    def cancel(text):
        raise Cancelled(text)

    with downloads.locked(tmp_path / "file", cancel), pytest.raises(Cancelled, match="Waiting for another"):
        fetch(cancel)


def test_limits(mirror, tmp_path, monkeypatch):
    monkeypatch.setattr(downloads, "MAX_DOCUMENT_BYTES", 1000)
    with pytest.raises(InstallFailed, match="larger than the limit"):
        download(mirror.url + "/file", tmp_path / "file", digest=DIGEST, progress=print, max_bytes=1000)
    assert not (tmp_path / "file.part").exists()
    with pytest.raises(InstallFailed, match="more than"):
        fetch_json(mirror.url + "/file")


def test_errors_name_the_address_without_its_secrets(mirror):
    with pytest.raises(InstallFailed, match="did not answer with JSON"):
        fetch_json(mirror.url + "/file")
    with pytest.raises(InstallFailed, match="cannot be reached") as failure:
        fetch_json(f"http://me:hunter2@{NOWHERE}/list?key=hunter2")
    assert "hunter2" not in str(failure.value)


def test_github_assets(mirror):
    assets = [
        {"name": "tool-1.jar.asc", "browser_download_url": "a"},
        {"name": "tool-1.jar", "browser_download_url": "b", "digest": "sha256:ab"},
    ]
    mirror.serve("/repos/o/r/releases/tags/v1", {"assets": assets})
    asset = github_asset(mirror.url, "o/r", "v1", r"tool-\d\.jar")
    assert (asset.url, asset.digest) == ("b", ("sha256", "ab"))
    assert github_asset(mirror.url, "o/r", "v1", r".*\.asc").digest is None
    with pytest.raises(NotPublished, match="no file"):
        github_asset(mirror.url, "o/r", "v1", "other")
    with pytest.raises(NotPublished, match="404"):
        github_asset(mirror.url, "o/r", None, "other")


@pytest.mark.parametrize(
    ("variables", "contact"),
    [
        ({"SPACE_HOST": "me-deck.hf.space"}, "https://me-deck.hf.space"),
        ({"SPACE_HOST": "me-deck.hf.space", "CRAFTDECK_CONTACT": "me@example.org"}, "me@example.org"),
        ({"CRAFTDECK_CONTACT": "é\r\nX: y"}, "%C3%A9%0D%0AX: y"),
    ],
)
def test_hosts_are_told_whom_to_contact(monkeypatch, variables, contact):
    monkeypatch.setattr("os.environ", variables)
    assert downloads.user_agent() == f"craftdeck/0.1 ({contact})"
