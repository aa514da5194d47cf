"""A floor in the sky, on which a test finds nothing but what it put there."""

from tests.support.waiting import wait_for

FLOOR_Y = 100


class Stage:
    """Places are given from the middle of the floor, where the player stands at (0, 0, 0)."""

    def __init__(self, server, player, x=8):
        self.server = server
        self.player = player
        self._origin = (x, FLOOR_Y + 1, 8)
        for dx in range(-2, 3):
            for dz in range(-2, 3):
                server.send(f"setblock {self.words(dx, -1, dz)} bedrock")
        self.bring(player)
        self._log_start = len(server.output)

    def place(self, *offset):
        return tuple(base + step for base, step in zip(self._origin, offset, strict=True))

    def words(self, *offset):
        return " ".join(map(str, self.place(*offset)))

    def vector(self, *offset):
        """The place, in JavaScript."""
        return f"at{self.place(*offset)}"

    def bring(self, player, offset=(0, 0, 0)):
        self.server.command(f"tp {player.name} {self.words(*offset)}", "Teleported")
        player.run(f"await until(() => bot.entity.position.floored().equals({self.vector(*offset)}))")
        player.run("await until(() => bot.entity.onGround)")

    def respawn(self):
        """mineflayer confirms its new place 1.5 s late, and would undo any move made before."""
        self.player.run("""
            const confirmed = require('node:events').once(bot, 'forcedMove')
            bot.chat('/kill')
            await confirmed""")

    def put(self, block, *offset):
        """Returns the block as the player sees it, in JavaScript."""
        self.server.command(f"setblock {self.words(*offset)} {block}", "Changed the block")
        self.wait_for_block(block, *offset)
        return f"bot.blockAt({self.vector(*offset)})"

    def wait_for_block(self, block, *offset):
        wait_for(lambda: self.player.block(*self.place(*offset)) == block, what=f"{block} at {offset}")

    def holds(self, block, *offset):
        """By the server's word, since a client also shows what it only predicts. If not, it does afterwards."""
        answer = self.server.command(f"setblock {self.words(*offset)} {block}", "Changed the block|Could not set")
        return answer.startswith("Could not")

    def give(self, **counts):
        for name, count in counts.items():
            self.server.command(f"give {self.player.name} {name} {count}", "Gave")
        self.player.wait_for_items(**counts)

    def equip(self, name):
        self.player.run(f"await bot.equip(id('{name}'), 'hand')")

    def dig(self, *offset):
        """Until the server says that the block is gone, which can be later than mineflayer believes it."""
        self.player.run(f"""
            const place = {self.vector(*offset)}
            let gone = false
            bot._client.on('block_change', ({{ location, type }}) => (gone ||= type === 0 && place.equals(location)))
            await bot.dig(bot.blockAt(place), true)
            await until(() => gone)""")

    def send_dig(self, status, *offset):
        """0 starts a dig and 2 finishes it, with none of the checks that mineflayer makes."""
        self.player.run(
            f"bot._client.write('block_dig', {{ status: {status}, location: {self.vector(*offset)}, face: 1 }})"
        )

    def settle(self):
        """Wait until the server has handled all that the player sent, and the player has had the answers."""
        self.player.run("const answer = bot.awaitMessage(/players online/); bot.chat('/list'); await answer")

    def wait_for_line(self, pattern):
        return self.server.wait_for_line(pattern, self._log_start)

    def refusals(self):
        return [line for line in self.server.messages[self._log_start :] if "refused" in line]
