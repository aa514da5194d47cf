"""Old names of `stacks.bots.runners`."""

OLDEST_SERVER = (1, 17)
FIRST_UNSUITED_SERVER = (1, 21, 11)
