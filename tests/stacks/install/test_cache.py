"""The cache has a bound, spares what is in use, and loses what a killed panel left."""

import os

import pytest

from stacks.install import cache


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 250)

    def install(name):
        return cache.built(
            cache.entry_path(tmp_path, name), print, lambda entry: (entry / "file").write_bytes(bytes(100))
        )

    return install


def end_its_panel(entry, used_at):
    cache._in_use.pop(entry).close()
    os.utime(f"{entry}.used", (used_at, used_at))


def test_past_the_bound_the_entry_used_longest_ago_goes_unless_it_is_in_use(install):
    running, older, newer = map(install, ("running", "older", "newer"))
    os.utime(f"{running}.used", (1, 1))
    end_its_panel(older, 2)
    end_its_panel(newer, 3)
    last = install("last")
    assert [entry.exists() for entry in (running, older, newer, last)] == [True, False, True, True]


def test_what_a_kill_left_half_made_is_deleted(install, tmp_path):
    def killed(entry):
        (entry / "half").write_text("half")
        raise KeyboardInterrupt

    entry = cache.entry_path(tmp_path, "killed")
    with pytest.raises(KeyboardInterrupt):
        cache.built(entry, print, killed)
    end_its_panel(entry, 1)
    install("other")
    assert not entry.exists()
