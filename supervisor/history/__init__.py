"""Ninety days of events, incidents, uptime and measurements, in SQLite."""
