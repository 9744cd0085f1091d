"""The papers' equations, in pure torch. Log-probabilities and losses are in nats."""
