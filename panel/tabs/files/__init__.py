"""The Files tab, with its templates."""
