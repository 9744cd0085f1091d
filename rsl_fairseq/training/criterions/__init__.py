"""The fairseq criterions, which adapt its interface to the losses in `objectives`."""
