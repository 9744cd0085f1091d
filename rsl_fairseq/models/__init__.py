"""The architectures and their presets, as fairseq models."""
