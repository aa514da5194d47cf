"""The Plugins tab, with its templates."""
