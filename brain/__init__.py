"""The OpenAI protocol, routing between models, and the local llama.cpp worker. Knows nothing of Minecraft."""

from brain.old_names import MOVED
from common.old_names import keep

keep(MOVED)
