"""Keeps processes alive. Knows nothing of Minecraft or of models."""
