"""What the page asks before an import, and before its restore."""

import pytest

from common.errors import Question
from panel.actions import backups
from panel.callers import ADMIN
from tests.stacks.minecraft.rig import level_dat, write_zip
from tests.support.deck import Host

pytestmark = pytest.mark.slow

SERVER = {"flavour": "jar", "autostart": False}
WORLD = {"world/level.dat": level_dat("1.21.4"), "server.properties": "online-mode=true"}


def test_a_space_with_no_store_asks_before_an_import(tmp_path):
    with Host(tmp_path, {"minecraft": SERVER}, SPACE_ID="someone/deck") as host:
        del host._variables["BACKUP_DIR"]
        deck, upload = host.start(), write_zip(tmp_path / "mine.zip", WORLD)
        with pytest.raises(Question, match="lost at the next restart") as asked:
            backups.import_world(deck, ADMIN, upload)
        assert backups.show(deck, ADMIN) == []
        assert [asked.value.go_ahead().result(60)] == backups.show(deck, ADMIN)


def test_a_restore_that_would_empty_every_inventory_asks(tmp_path):
    with Host(tmp_path, {"minecraft": {**SERVER, "online_mode": False}}) as host:
        deck = host.start()
        imported = backups.import_world(deck, ADMIN, write_zip(tmp_path / "mine.zip", WORLD)).result(60)
        with pytest.raises(Question, match="empty inventory"):
            backups.restore(deck, ADMIN, imported.id)
        assert not deck.stacks.minecraft.folder.has_world()
