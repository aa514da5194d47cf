"""The built-in player: a mind in Python, which drives a mineflayer body."""
