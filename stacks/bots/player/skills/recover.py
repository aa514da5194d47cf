"""Fetch what it dropped when it died."""

from stacks.bots.player.aims import Aim
from stacks.bots.player.executor import FAILURES_OF_AN_AIM, Executor, Outlook
from stacks.bots.player.skills.skill import Skill


def advance(bot: Executor, aim: Aim, _: Outlook) -> bool:
    aim.failures += FAILURES_OF_AN_AIM // 2 - 1  # drops do not last, so two tries are enough

    def fetch() -> str:
        bot.steps.go(aim.place or bot.senses.position)
        bot.steps.collect(None, radius=8)
        return f"carries {bot.senses.describe_inventory()}"

    return bot.try_step(aim, "fetch its dropped items", fetch)


SKILL = Skill(advance)
