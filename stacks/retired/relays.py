"""Old names of `stacks.relays`."""

RULES_FORMAT = 1  # of the file through which the gate once got its rules
