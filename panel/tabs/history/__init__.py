"""The History tab, with its templates."""
