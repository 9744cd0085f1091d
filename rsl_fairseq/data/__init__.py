"""The training mixture of real and pseudo pairs."""
