"""The Backups tab, with its templates."""
