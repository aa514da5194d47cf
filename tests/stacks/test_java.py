from types import SimpleNamespace

import pytest

from common.errors import InstallFailed
from stacks import java
from stacks.install.cache import seal
from stacks.java import find_java, java_version
from supervisor.spec import Blocked
from tests.stacks.minecraft.mirror import Mirror

PREPARATION = SimpleNamespace(progress=lambda _: None, log=lambda _: None)


@pytest.fixture
def mirror():
    mirror = Mirror()
    yield mirror
    mirror.close()


@pytest.fixture
def find(mirror, tmp_path, monkeypatch):
    """Sees Java 11, 21 and 25, in place of this machine's."""
    for name, stated in {"a": "25", "b": "11.0.2", "c": "21.0.1"}.items():
        program = tmp_path / "installs" / f"temurin-{name}" / "bin" / "java"
        program.parent.mkdir(parents=True)
        program.write_text(f"#!/bin/sh\necho 'openjdk version \"{stated}\"' >&2\n")
        program.chmod(0o755)
        seal(program.parents[1])
    candidates = java._candidates
    monkeypatch.setattr(java, "_candidates", lambda cache: [p for p in candidates(cache) if p.is_relative_to(cache)])
    return lambda major, **options: find_java(major, tmp_path, PREPARATION, api=mirror.url, **options)


@pytest.mark.parametrize(("needed", "chosen"), [(11, 11), (16, 21), (17, 21), (21, 21), (22, 25)])
def test_the_closest_installed_java_is_used(find, needed, chosen):
    assert java_version(find(needed)) == chosen


def test_a_server_gets_the_java_that_it_was_made_for_if_that_can_be_had(find, mirror):
    assert java_version(find(22, exact=True)) == 25
    mirror.serve_runtime(22)
    assert java_version(find(22, exact=True)) == 22


@pytest.mark.parametrize("cut", ["bin/java", "release"])
@pytest.mark.parametrize("sizes_noted", [True, False])
def test_a_truncated_java_is_installed_again(find, mirror, cut, sizes_noted):
    mirror.serve_runtime(30)
    home = find(30).parents[1]
    whole = (home / cut).read_bytes()
    (home / cut).write_bytes(whole[:5])
    if not sizes_noted:
        (home / "craftdeck-seal.json").unlink()
    assert (find(30).parents[1] / cut).read_bytes() == whole


def test_an_old_server_gets_its_own_java_once(find, mirror):
    mirror.serve_runtime(8)
    assert find(8) == find(8)
    assert java_version(find(8)) == 8
    assert len(mirror.requests) == 2


def test_a_runtime_with_the_wrong_hash_is_refused(find, mirror):
    mirror.serve_runtime(30)
    mirror.serve("/jre.tar.gz", b"other")
    with pytest.raises(InstallFailed, match="published hash"):
        find(30)


def test_no_runtime_for_this_machine_blocks(find):
    with pytest.raises(Blocked, match="Install Java 30"):
        find(30)
