"""From users' files to subword ids and back. Nothing here imports torch or fairseq."""
