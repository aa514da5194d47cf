"""“Check this deployment”: tries each part of a running panel for real."""
