"""The E-step on a plain fairseq data-bin and plain checkpoints, with no run folder."""
