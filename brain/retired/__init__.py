"""Code that only the table of old names uses."""
