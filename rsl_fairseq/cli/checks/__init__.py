"""Checks of an experiment, or of the installation, that run before any long work."""
