"""The Programs tab, with its templates."""
