"""A store that may be slow, absent or shared. Knows nothing of Minecraft."""
