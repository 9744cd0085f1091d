"""Workarounds for faults of fairseq and torch. Each has a test that fails without it."""
