"""Sizes in bytes and times in seconds. Settings and messages mean these binary units by MB and GB."""

MB = 1 << 20
GB = 1 << 30

HOUR = 3600
DAY = 24 * HOUR
