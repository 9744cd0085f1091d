"""The training data: one dataset that mixes real and synthetic pairs."""
