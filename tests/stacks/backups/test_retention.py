"""What is kept, as policy and on a small disk."""

import os
import shutil
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from common.units import MB
from stacks.backups import retention
from storage import packs
from storage.errors import BackupError
from storage.lease import Lease
from storage.lineage import Stamp
from storage.store import Store
from tests.stacks.minecraft.rig import tree, write
from tests.support.waiting import wait_for

NOW = datetime(2026, 1, 30, 12, tzinfo=UTC)


def backup(hours_ago, reason, **objects):
    stamp, created = Stamp(writer="w", number=10_000 - hours_ago), NOW - timedelta(hours=hours_ago)
    return SimpleNamespace(age=hours_ago, reason=reason, created=created, stamp=stamp, health="good", objects=objects)


def test_each_reason_has_its_own_quota_and_a_copy_before_a_change_a_least_age():
    backups = [
        *(backup(hours, "manual") for hours in range(35)),
        *(backup(hours, "scheduled") for hours in range(35, 100)),
        *(backup(hours, "safety") for hours in (100, 101, 102, 200, 201)),
        *(backup(hours, "plain") for hours in (300, 301, 302)),
        backup(400, "upgrade"),
    ]
    kept = {each.age for each in retention.wanted(backups, keep=2, keep_daily=3, now=NOW)}
    assert sorted(kept) == [0, 1, 13, 35, 36, 37, 100, 101, 102, 300, 301, 400]


def test_the_least_valuable_make_way_and_only_if_that_is_enough():
    newest = backup(0, "automatic", shared=50)
    others = [backup(1, "automatic", shared=50, a=10), backup(2, "plain", z=5), backup(3, "manual", shared=50, b=10)]
    ages = [[each.age for each in retention.making_way([newest, *others], others, need)] for need in (0, 5, 15, 25, 26)]
    assert ages == [[], [2], [2, 1], [2, 1, 3], []]


@pytest.mark.slow
def test_backups_on_the_world_s_own_disk_keep_to_a_share_of_it(stopped, monkeypatch):
    total, usage, data = 40 * MB, shutil.disk_usage(stopped.folder), stopped.context.data

    def free():
        return total - sum(map(len, tree(data / "backups").values())) - 2 * MB

    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(total=total, free=free()))
    monkeypatch.setattr(Store, "free_bytes", lambda _: free())
    monkeypatch.setattr("stacks.backups.vault.Vault.due_for_a_plain_zip", lambda _: None)
    for _ in range(12):
        write(stopped.world, {"region/r.0.0.mca": os.urandom(2 * MB)})
        newest = stopped.back_up("scheduled")
    assert (free() >= 28 * MB, stopped.backups.listing()[0], len(stopped.backups.listing())) == (True, newest, 4)
    assert any("to make room" in event.text for event in stopped.supervisor.events.after())

    total = 18 * MB  # something else has filled the disk
    write(stopped.world, {"region/r.0.0.mca": os.urandom(14 * MB)})
    with pytest.raises(BackupError, match="no older one can safely make way"):
        stopped.back_up("scheduled")
    assert stopped.backups.listing()[0] == newest


@pytest.mark.slow
def test_a_small_store_makes_room_safely(container, bucket, monkeypatch):
    monkeypatch.setattr(Lease, "settled", True)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=0))  # so it is not the world's disk
    monkeypatch.setattr(Store, "free_bytes", lambda _: 2_000_000 - sum(map(len, tree(bucket / packs.FOLDER).values())))
    rig, taken = container(checkpoint_every=0).with_world(chunks=1), []
    for reason in ("manual", *["scheduled"] * 4):
        write(rig.world, {"region/r.0.0.mca": os.urandom(500_000)})
        taken.append(rig.back_up(reason))
    assert rig.backups.listing() == [taken[4], taken[3], taken[0]]


@pytest.mark.slow
def test_backups_by_hand_push_out_no_safety_copy_and_deletions_are_logged(stopped):
    first = stopped.configure(run=False, backups={"keep": 2, "keep_daily": 0}).back_up()
    for _ in range(3):
        stopped.restore(first)
    by_hand = [stopped.back_up() for _ in range(3)]
    reasons = [each.reason for each in stopped.backups.listing()]
    assert (reasons.count("safety"), reasons.count("manual")) == (3, 2)
    assert any(by_hand[0].id in event.text and "Deleted" in event.text for event in stopped.supervisor.events.after())


@pytest.mark.slow
def test_retention_stays_within_one_world(stopped):
    stopped.configure(run=False, backups={"keep": 2, "keep_daily": 0})
    old_world = [stopped.back_up() for _ in range(2)]
    (stopped.world / "craftdeck-world.json").unlink()
    new_world = [stopped.back_up() for _ in range(3)]
    assert stopped.backups.listing()[::-1] == old_world + new_world[1:]


@pytest.mark.slow
def test_nothing_is_pruned_while_the_settings_are_in_doubt(stopped):
    stopped.configure(run=False, backups={"keep": 1, "keep_daily": 0}).doubt = "of the overlay."
    taken = [stopped.back_up() for _ in range(3)]
    assert stopped.backups.listing() == taken[::-1]
    assert stopped.stack.notices()[0].text == "No backup is pruned, because of the overlay."


@pytest.mark.slow
def test_automatic_backups_are_thinned_and_their_packs_freed(container, bucket, monkeypatch):
    monkeypatch.setattr(Lease, "settled", True)
    rig = container(checkpoint_every=0).with_world(chunks=14)
    for slot in range(14):
        rig.change(slot).until_safe()
    wait_for(lambda: len(rig.everything()) == 11)  # the newest ten, and the first of its ten minutes
    wait_for(lambda: set(tree(bucket / packs.FOLDER)) == {name for one in rig.everything() for name in one.objects})


@pytest.mark.slow
def test_after_damage_the_good_backups_stay_even_through_a_wipe(container):
    settings = {"keep": 1, "keep_daily": 0}
    old = container(**settings).start()
    good = old.back_up()
    old.type("test-log Couldn't load chunk [3, 4]")
    old.says("The world is damaged")
    old.build("after").until_safe().die()
    new = container(**settings).start()
    assert new.built() == ["after"]
    damaged = [new.back_up() for _ in range(3)]
    wait_for(lambda: [each.id for each in new.backups.listing()] == [damaged[-1].id, good.id])
    new.notice("Accept the damage").action()
    newest = new.back_up()
    wait_for(lambda: new.backups.listing() == [newest])


@pytest.mark.slow
def test_a_world_that_no_server_has_loaded_pushes_out_nothing(container):
    rig = container(keep=1, keep_daily=0, checkpoint_every=0).start()
    rig.supervisor.stop("minecraft")
    rig.wait("stopped")
    good = rig.back_up()
    write(rig.world, {"region/r.0.0.mca": "spoilt by hand"})
    untried = [rig.back_up() for _ in range(2)]
    assert (good.health, untried[0].health) == ("good", "untried")
    wait_for(lambda: rig.backups.listing() == [untried[1], good])
