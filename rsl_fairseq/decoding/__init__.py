"""Decoder state, search, scoring and reading order."""
