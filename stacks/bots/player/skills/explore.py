"""Walk to new land."""

from stacks.bots.player.skills.skill import Skill

SKILL = Skill(lambda bot, aim, _: bot.try_step(aim, "explore", bot.steps.explore), "explore", "explore")
