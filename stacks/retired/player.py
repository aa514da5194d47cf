"""Old calls into `stacks.bots.player`."""

from collections.abc import Callable

from stacks.bots.player import skills
from stacks.bots.player.agenda import Agenda
from stacks.bots.player.executor import Executor
from stacks.bots.player.journal import Journal
from stacks.bots.player.knowledge import Knowledge
from stacks.bots.player.senses import Senses
from stacks.bots.player.steps import Steps


class Pursuit(Executor):
    advance = skills.advance

    def __init__(
        self, knowledge: Knowledge, skills: Steps, agenda: Agenda, journal: Journal, senses: Callable[[], Senses]
    ) -> None:
        super().__init__(knowledge, skills, journal)


brief = property(lambda owner: owner.live_settings)
