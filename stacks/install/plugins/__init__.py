"""Plugins, mods and data packs for the server, from Modrinth or uploaded."""
