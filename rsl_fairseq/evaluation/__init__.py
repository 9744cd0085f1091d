"""Scores, and the choice of the best model."""
