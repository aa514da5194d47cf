"""Backups of the world and the bots' memory together."""
