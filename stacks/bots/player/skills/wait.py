"""Stand still until the next order."""

from stacks.bots.player.skills.skill import Skill

SKILL = Skill(lambda *_: False, "wait", "wait|stop")
