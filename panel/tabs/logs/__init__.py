"""The Logs tab, with its templates."""
