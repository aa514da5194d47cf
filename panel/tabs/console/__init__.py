"""The Console tab, with its templates."""
