"""A bot, a player named Alex and a sandbox server, for tasks that are judged by what Alex and the server see."""

import json

from stacks.bots.player.memory import Memory
from tests.support.waiting import wait_for


def keep_waiting(folder):
    """Makes a bot that has yet to start stand still until it is told otherwise."""
    memory = Memory(folder)
    memory.progress.plans["order"] = {"text": "wait", "aims": [{"tool": "wait"}]}
    memory.save()


class Scene:
    """Coordinates count from `origin`, where the bot stands at first."""

    def __init__(self, game, server, alex, names, origin=None, timeout=120):
        self.game, self.server, self.alex, self.names, self.timeout = game, server, alex, names, timeout
        self.name = names[0]
        for name in names:
            keep_waiting(game.context.bot_memory / name)
        self.set_goal(None)
        for name in names:
            game.wait_for_state(name)
        self.origin = origin or [int(self["position"][axis] // 1) for axis in "xyz"]

    def __getitem__(self, key):
        return self.game.player(self.name).get(key)

    def set_goal(self, goal):
        self.game.configure({name: {"goal": goal, "obeys": ["Alex"]} for name in self.names})

    def order(self, text):
        return self.game.stack.bots[self.name].order(text)

    def wait_for(self, condition):
        return self.game.wait_for(self.name, condition, self.timeout)

    def finish(self, text):
        """Gives an order, and waits until the bot says that it is carried out. The bot then stands still."""
        self.order(f"{text}, then wait")

        def ended():
            plan = self["plans"][0]
            assert plan["state"] == "working", f"{plan['detail']}\n{self.log()}"
            return plan["text"].startswith(text) and plan["steps"][-1]["state"] == "now"

        self.wait_for(ended)

    def log(self):
        return self.game.supervisor.log(self.name, 500)

    def at(self, *offset):
        return [base + along for base, along in zip(self.origin, offset, strict=True)]

    def words(self, *offset):
        return " ".join(map(str, self.at(*offset)))

    def fill(self, block, start, end=None):
        self.server.command(f"fill {self.words(*start)} {self.words(*(end or start))} {block}", "Successfully")

    def tree(self, x, z, height=5, wood="oak"):
        self.fill(f"{wood}_log", (x, 0, z), (x, height - 1, z))
        self.fill(f"{wood}_leaves", (x, height, z))

    def place(self, who, *offset):
        self.server.command(f"tp {who} {self.words(*offset)}", "Teleported")
        x, _, z = self.at(*offset)
        if who in self.names:
            self.wait_for(lambda: [self.game.player(who)["position"][axis] // 1 for axis in "xz"] == [x, z])
        else:
            self.wait_for(lambda: any(near["position"][::2] == [x + 0.5, z + 0.5] for near in self["nearby"]))

    def give(self, who=None, **items):
        who = who or self.name
        for item, count in items.items():
            self.server.command(f"give {who} {item} {count}", "Gave")
        last = list(items)[-1]
        self.wait_for(lambda: last in [*self.game.player(who)["inventory"], *self.game.player(who)["worn"]])

    def summon(self, mob, *offset):
        self.server.command(f"summon {mob} {self.words(*offset)}", "Summoned")

    def holds(self, ending):
        return sum(count for item, count in self["inventory"].items() if item.endswith(ending))

    def blocks(self, ending, radius=28):
        """Where Alex sees blocks whose names end so."""
        return self.alex.run(f"""
            const matching = bot.registry.blocksArray.filter(b => b.name.endsWith({json.dumps(ending)})).map(b => b.id)
            const point = at(...{self.at(0, 0, 0)})
            return bot.findBlocks({{matching, point, maxDistance: {radius + 16}, count: 5000}})
                .filter(found => found.distanceTo(point) <= {radius}).map(found => found.toArray())
        """)

    def distance_to_alex(self):
        return self.alex.run(f"return bot.players.{self.name}?.entity?.position.distanceTo(bot.entity.position) ?? 999")

    def soon(self, condition):
        """For what Alex learns a moment after the bot does."""
        return wait_for(condition, 20, self.log)
