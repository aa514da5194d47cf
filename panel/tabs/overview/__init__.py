"""The Overview tab, with its templates."""
