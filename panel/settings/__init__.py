"""Reads the configuration: defaults, then the YAML file, then the panel's overlay, then the environment."""
