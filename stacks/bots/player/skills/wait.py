"""Stand still until the next order."""

from stacks.bots.player.skills.skill import Skill

SKILL = Skill(
    lambda bot, *_: bot.idle("waiting for `resume`"),
    "wait",
    "stand still",
    r"(wait|stop|stay|halt|stand still|stay put)( here| there)?",
    endless=True,
    at_night=True,
)
