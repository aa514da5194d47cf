"""The Settings tab, with its templates."""
