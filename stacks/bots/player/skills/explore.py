"""Walk to new land."""

from stacks.bots.player.skills.skill import Skill

SKILL = Skill(
    lambda bot, aim, _: bot.try_step(aim, "explore", bot.steps.explore),
    "explore",
    "walk to new land",
    r"explore( the (area|land|world)| around| a bit)?|go exploring|look around|scout around",
)
