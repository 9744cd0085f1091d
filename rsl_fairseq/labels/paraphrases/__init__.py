"""Paraphrases of source sentences for consistency regularization, and their filters."""
