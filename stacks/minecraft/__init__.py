"""The Minecraft server: its flavours, console, properties, backups and schedules."""
