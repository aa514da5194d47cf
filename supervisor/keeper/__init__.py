"""The keeper: a small process that is the parent of every child, and stops them if the panel dies."""
