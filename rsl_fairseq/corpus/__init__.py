"""Reading text and turning it into subword ids. Nothing here imports torch or fairseq."""
