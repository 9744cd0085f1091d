"""Paraphrases of text, and their filters."""
