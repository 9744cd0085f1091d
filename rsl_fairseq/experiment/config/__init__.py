"""The schemas of experiment and machine files, and their loading."""
