"""Whatever action changes a file that backups hold, "Safe" is not shown before the store has that."""

import shutil
import time
from concurrent.futures import Future

import pytest

from common.errors import Refused
from panel.actions import action
from panel.callers import ADMIN, Role
from stacks.backups import vault
from tests.stacks.backups.conftest import stored
from tests.stacks.minecraft.rig import level_dat, write
from tests.support.deck import Host
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow

SERVER = "servers/jar"
FILES = {"world/level.dat": level_dat("1.21.4"), "world/datapacks/a/pack": "a", "plugins/A/a.yml": "a", "old.txt": "a"}


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    config = {"minecraft": {"flavour": "jar", "autostart": False}, "backups": {"checkpoint_every": 0}}
    with Host(tmp_path_factory.mktemp("host"), config) as host:
        write(host.data / SERVER, FILES)
        host.start().stacks.minecraft.backups.back_up().result(60)
        yield host


def do(host, work):
    """As an action that knows nothing of backups."""
    return action(Role.OWNER)(lambda deck, caller: work())(host.deck, ADMIN)


def once_safe(host):
    backups = host.deck.stacks.minecraft.backups
    wait_for(lambda: backups.safety().is_safe, 60, backups.safety)
    return stored(backups.vault.newest(backups.vault.catalog.main))


@pytest.mark.parametrize(
    ("change", "name", "content"),
    [
        (lambda server: write(server, {"new.txt": "new"}), "files/new.txt", b"new"),
        (lambda server: write(server, {"world/data/a.dat": "new"}), "world/data/a.dat", b"new"),
        (lambda server: write(server.parents[1], {"bots/scout/a.json": "{}"}), "bots/scout/a.json", b"{}"),
        (lambda server: (server / "old.txt").unlink(), "files/old.txt", None),
        (lambda server: shutil.rmtree(server / "plugins"), "files/plugins/A/a.yml", None),
        (lambda server: (server / "world/datapacks").rename(server / "world/off"), "world/off/a/pack", b"a"),
    ],
    ids=["a new file", "in the world", "a bot's memory", "a deleted file", "a deleted folder", "a moved folder"],
)
def test_a_change_is_stored(host, change, name, content):
    assert once_safe(host).get(name) != content
    do(host, lambda: change(host.data / SERVER))
    assert once_safe(host).get(name) == content


def test_so_is_that_of_an_action_that_fails_and_that_of_a_job(host):
    with pytest.raises(Refused):
        do(host, lambda: (write(host.data / SERVER, {"half.txt": "half"}), (host.data / "none").read_text()))
    assert "files/half.txt" in once_safe(host)
    job = do(host, Future)
    once_safe(host)
    write(host.data / SERVER, {"late.txt": "late"})
    job.set_result(None)
    assert "files/late.txt" in once_safe(host)


def test_an_action_that_changes_none_of_them_takes_no_backup(host):
    write(host.data / SERVER, {"played.txt": "as the server wrote it earlier"})
    changed = (host.data / SERVER / "played.txt").stat().st_ctime
    wait_for(lambda: time.time() > changed + 2 * vault.CLOCK_TICK_SECONDS)
    do(host, lambda: write(host.data / SERVER, {"logs/latest.log": "scratch", "ops.json": "[]"}))
    assert "files/played.txt" not in once_safe(host)
