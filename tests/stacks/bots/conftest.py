"""The real mind, with a stand-in body and brain."""

import contextlib
import threading
from dataclasses import asdict, replace
from types import SimpleNamespace

import pytest

from stacks.bots.player import journal
from stacks.bots.player import mind as mind_module
from stacks.bots.player.body_link import Disconnected, Pipes
from stacks.bots.player.brain_client import BrainClient
from stacks.bots.player.live_settings import LiveSettings
from stacks.bots.player.memory import Memory
from tests.stacks.bots.stand_ins import StandInBody, StandInBrain
from tests.support.waiting import NOWHERE, wait_for

SETTINGS = LiveSettings(goal="", model="main", embedding_model="embed", think_every=20, obeys=["Alex"])


@pytest.fixture
def start(tmp_path, monkeypatch):
    monkeypatch.setattr(mind_module, "SHORTEST_TURN", 0.01)
    reports = []
    for module in (journal, mind_module):
        monkeypatch.setattr(module, "report", reports.append)

    def reported(kind):
        return [message[kind] for message in reports if kind in message]

    with contextlib.ExitStack() as cleanup:

        def start(body=None, answer=None, **settings):
            body, memory = body or StandInBody(), Memory(tmp_path)
            brain = cleanup.enter_context(StandInBrain(answer)) if answer else None
            link = Pipes(body)
            reports.clear()
            client = BrainClient(brain.url if brain else f"http://{NOWHERE}/v1", "its-token")

            def play():
                mind = mind_module.Mind("scout", link, memory, client, replace(SETTINGS, **settings))
                with contextlib.suppress(Disconnected):
                    mind.play()
                mind.journal.save()

            def stop():
                body.close()
                thread.join(30)

            thread = threading.Thread(target=play)
            thread.start()
            cleanup.callback(stop)
            return SimpleNamespace(
                body=body,
                memory=memory,
                brain=brain,
                stop=stop,
                reported=reported,
                status=lambda key: (reported("player") or [{}])[-1].get(key),
                set_goal=lambda goal: link.inbox.put({"settings": asdict(replace(SETTINGS, goal=goal))}),
                console=lambda line: link.inbox.put({"order": line}),
                chat=lambda player, text, audience="public": body.send(
                    {"chat": {"player": player, "text": text, "audience": audience}}
                ),
                has_had=lambda item: wait_for(lambda: item in memory.progress.items, 60, lambda: body.actions[-9:]),
            )

        yield start
