"""Adapters from fairseq's criterion interface to the objectives."""
