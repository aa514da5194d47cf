"""Keeps processes alive. Knows nothing of Minecraft or of models."""

from common.old_names import keep
from supervisor.old_names import MOVED

keep(MOVED)
