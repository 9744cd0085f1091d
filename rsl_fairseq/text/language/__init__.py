"""Languages and their words: codes, tokenizers and noise."""
