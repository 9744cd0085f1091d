"""The architectures as fairseq models, with their layers and their beam search."""
