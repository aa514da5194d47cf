"""Fetches and installs what components run on: runtimes, plugins and programs."""
