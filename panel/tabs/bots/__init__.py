"""The Bots tab, with its templates."""
