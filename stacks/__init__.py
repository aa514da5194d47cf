"""What to run and how to read it: each stack describes its components to the supervisor."""

from common.old_names import keep
from stacks.old_names import MOVED

keep(MOVED)
