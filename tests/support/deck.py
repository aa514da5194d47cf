"""A real deck in this process: all of a panel but its page and routes, which take seconds to import."""

import os
import shutil

import yaml

from panel.deck import Deck
from panel.settings.configuration import Configuration
from tests.support.panel import TEST_CACHE
from tests.support.waiting import free_port, wait_for


class Host:
    """A machine with a store, whose disk can be wiped. Use it in a `with`."""

    def __init__(self, folder, config, **variables):
        self.data, self.store, self.deck = folder / "data", folder / "store", None
        self.store.mkdir()
        (folder / "craftdeck.yaml").write_text(yaml.safe_dump(config))
        self._variables = {
            "PATH": os.environ["PATH"],
            "CRAFTDECK_CONFIG": folder / "craftdeck.yaml",
            "CRAFTDECK_DATA": self.data,
            "CRAFTDECK_CACHE": TEST_CACHE,
            "BACKUP_DIR": self.store,
            "MINECRAFT_SERVER_ONLY": 1,
            "MINECRAFT_PORT": free_port(),
            **variables,
        }

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self, **variables):
        self.stop()
        environment = {name: str(value) for name, value in (self._variables | variables).items()}
        self.deck = Deck(Configuration.load(environment))
        return self.deck

    def stop(self):
        if self.deck:
            self.deck.close()
            self.deck = None

    def wipe(self):
        self.stop()
        shutil.rmtree(self.data)

    def reaches(self, name, state, detail="", other_than_pid=None):
        supervisor = self.deck.supervisor

        def arrived():
            status = supervisor.status(name)
            replaced = not other_than_pid or status.pid != other_than_pid
            return status if status.state == state and detail in status.detail and replaced else None

        return wait_for(arrived, 120, lambda: (supervisor.status(name), supervisor.log(name)))

    def restart(self, name):
        pid = self.deck.supervisor.status(name).pid
        self.deck.supervisor.restart(name)
        return self.reaches(name, "running", other_than_pid=pid)
