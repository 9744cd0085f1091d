"""Turning a config into steps. Nothing here writes a file, or imports torch or fairseq."""
