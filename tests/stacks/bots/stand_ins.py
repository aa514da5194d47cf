"""Stand-ins for the body and the brain, so that the mind can meet what the sandbox lacks: mobs and bad models."""

import json
import os
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.stacks.bots.game_data import game_data, knowledge, sensed


class StandInBody:
    """Speaks the body's protocol, in a world where every action works at once unless it is in `failing`."""

    def __init__(self):
        requests, self.stdin = (os.fdopen(end, mode) for end, mode in zip(os.pipe(), ("rb", "wb"), strict=True))
        self.stdout, self._out = (os.fdopen(end, mode) for end, mode in zip(os.pipe(), ("rb", "wb"), strict=True))
        self.state = sensed(inventory=Counter())
        self.blocks = ["oak_log", "birch_log", "stone", "iron_ore", "melon"]  # nearest first
        self.world = {}  # what has been placed: a position -> its block and state
        self.failing = lambda action, arguments: False
        self.endless = set()  # actions that last until they are cancelled
        self.blocks_beyond = ["netherrack", "nether_quartz_ore"]  # in the other dimension
        self.hanging = False  # whether it is in an endless action
        self.chest = Counter()
        self.actions, self.said, self.whispered = [], [], []
        self._lock = threading.Lock()
        threading.Thread(target=self._serve, args=(requests,), daemon=True).start()
        threading.Thread(target=self._tick, daemon=True).start()

    def send(self, message):
        with self._lock:
            if not self._out.closed:
                self._out.write(json.dumps(message).encode() + b"\n")
                self._out.flush()

    def close(self):
        with self._lock:
            self._out.close()

    def did(self, action):
        return [arguments for name, arguments in self.actions if name == action]

    def holds(self, item):
        return self.state["inventory"][item]

    def _sense(self):
        self.send({"senses": {**self.state, "inventory": +self.state["inventory"].copy()}})

    def _tick(self):
        while not self._out.closed:
            self._sense()
            time.sleep(0.05)

    def _serve(self, requests):
        for message in map(json.loads, requests):
            if message.get("to"):
                self.whispered.append((message["to"], message["say"]))
            elif "say" in message:
                self.said.append(message["say"])
            elif "cancel" in message:
                if self.hanging:
                    self.send({"error": "cancelled"})
                self.hanging = False
            else:
                action, arguments = message["action"], message["with"]
                self.hanging = action in self.endless
                self.actions.append((action, arguments))
                if not self.hanging:
                    self._answer(action, arguments)

    def _answer(self, action, arguments):
        if self.failing(action, arguments):
            self.send({"error": "it found no way there"})
            return
        result = getattr(self, f"_{action}", lambda **_: None)(**arguments)
        self._sense()
        self.send({"done": result})

    def _knowledge(self):
        return game_data()

    def _survey(self, underground, **_):
        seen = {name: {"position": [index, 0, 0], "seconds": 1 + 3 * index} for index, name in enumerate(self.blocks)}
        return {
            name: block for name, block in seen.items() if not underground or name.endswith(("stone", "_ore", "lava"))
        }

    def _dig(self, at, tool=None):
        ways = (way for ways in knowledge().ways.values() for way in ways if way.source == self.blocks[at[0]])
        drops = {way.item: max(1, int(way.yields)) for way in ways if ("shears" in way.tools) == bool(tool)}
        self.state["inventory"].update(drops)

    def _craft(self, item, inputs, times, at=None):
        way = next(way for way in knowledge().ways[item] if list(way.inputs) == inputs)
        self.state["inventory"].subtract({name: each * times for name, each in way.inputs.items()})
        self.state["inventory"][item] += way.yields * times

    def _load(self, input, times, fuel, at):
        way = next(
            way for ways in knowledge().ways.values() for way in ways if way.kind == "smelt" and input in way.inputs
        )
        self.state["inventory"].subtract({input: times, fuel[0]: fuel[1]})
        self.state["inventory"][way.item] += times

    def _place(self, item, at=None, state=None):
        self.state["inventory"][item] -= 1
        if at:
            self.world[tuple(at)] = [item, state or {}]
        return at or self.state["position"]

    def _take_back(self, at, name):
        self.state["inventory"][name] += 1

    def _site(self, **_):
        return {"corner": [2 + 8 * len(self.did("site")), 64, 0], "hollows": []}

    def _blocks(self, at):
        return [self.world.get(tuple(position), ["air", {}]) for position in at]

    def _build(self, cells, **_):
        done = 0
        for cell in cells:
            if cell["item"] == "air":
                del self.world[tuple(cell["at"])]
            elif self.holds(cell["item"]) > 0:
                self.state["inventory"][cell["item"]] -= 1
                self.world[tuple(cell["at"])] = [cell["block"], cell["state"]]
            else:
                continue
            done += 1
        return {"done": done, "loose": 0}

    def _fields(self, **_):
        def plots(name):
            return [list(at) for at, (block, _) in self.world.items() if block == name]

        crops = [{"at": at, "crop": "wheat", "ripe": False} for at in plots("wheat")]
        return {"crops": crops, "bare": plots("farmland"), "soil": [[len(self.world), 63, -9]]}

    def _tend(self, at, item):
        self.world[tuple(at)] = ["farmland" if item.endswith("hoe") else "wheat", {}]
        self.state["inventory"][item] -= not item.endswith("hoe")

    def _touch(self, id, item):
        self.state["inventory"]["white_wool"] += 2

    def _attack(self, id):
        for creature in self.state["creatures"]:
            self.state["inventory"].update(
                {"cow": ["leather"], "spider": ["string"], "sheep": ["white_wool"]}.get(creature["name"], [])
            )

    def _fill(self, at):
        self.state["inventory"].update({"bucket": -1, f"{self.blocks[at[0]]}_bucket": 1})

    def _harden(self, input, item):
        self.state["inventory"].update({input: -1, "bucket": 1, item: 1})

    def _enchant(self, item, at):
        self.state["level"] -= 1

    def _ignite(self, at):
        self.world[tuple(at)] = ["nether_portal", {}]

    def _find_portal(self, **_):
        return next((list(at) for at, (block, _) in self.world.items() if block == "nether_portal"), None)

    def _cross(self, at):
        self.state["dimension"] = "overworld" if self.state.get("dimension") == "the_nether" else "the_nether"
        self.blocks, self.blocks_beyond = self.blocks_beyond, self.blocks

    def _go(self, to, **_):
        self.state["position"] = to

    def _contents(self, at):
        return self.chest

    def _store(self, items, at):
        self.state["inventory"].subtract(items)
        self.chest.update(items)
        self.state["free_slots"] = 20

    def _eat(self, item):
        self.state["inventory"][item] -= 1
        self.state["food"] = 20

    def _wear(self, item, slot):
        self.state["inventory"][item] -= 1
        self.state["worn"] = [*self.state.get("worn", []), item]

    def _roam(self, heading, **_):
        return heading


def body_with(**state):
    body = StandInBody()
    body.state["inventory"].update(state.pop("inventory", {}))
    body.state.update(state)
    return body


class StandInBrain(ThreadingHTTPServer):
    """`answer(request)` gives the content of each chat answer. Texts embed by whether they mention iron."""

    daemon_threads = True

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.chats, self.embedder = answer, [], "embedder-1"
        self.extras = {}  # further fields of a chat answer
        self.spent = set()  # the purposes whose budgets are spent
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *details):
        self.shutdown()
        super().__exit__(*details)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/v1/embeddings":
            vectors = [{"embedding": [float("iron" in text), 0.1]} for text in request["input"]]
            reply = {"model": self.server.embedder, "data": vectors}
        elif (purpose := self.headers["X-Craftdeck-Purpose"]) in self.server.spent:
            reply = {"error": {"message": "Today's budget is spent."}}
        else:
            self.server.chats.append({**request, "authorization": self.headers["Authorization"], "purpose": purpose})
            reply = {"choices": [{"message": {"content": self.server.answer(request)}}], "usage": {"total_tokens": 9}}
            reply |= self.server.extras
        self.send_response(429 if "error" in reply else 200)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass
