"""Stand still until the next order."""

from stacks.bots.player.skills.skill import Skill

SKILL = Skill(
    lambda bot, *_: bot.idle("waiting for `resume`"),
    "wait",
    "stand still",
    r"(wait|stay|stand still|stay put)( right)?( here| there)?|pause|halt|"
    r"stop( it| that| there| everything| (mov|walk|work|digg|min|build)ing| what you(['\u2019]| a)re doing)?",
    endless=True,
    at_night=True,
)
