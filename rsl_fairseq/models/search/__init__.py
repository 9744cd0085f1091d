"""Beam search and sampling, and the generator that fairseq's commands get."""
