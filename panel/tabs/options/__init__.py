"""The Options tab, with its templates."""
