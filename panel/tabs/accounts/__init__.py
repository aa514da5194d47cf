"""The Accounts tab, with its templates."""
