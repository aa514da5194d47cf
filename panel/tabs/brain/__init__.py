"""The Brain tab, with its templates."""
