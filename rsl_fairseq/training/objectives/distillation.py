"""ML-NMT's loss: (1 - a) CE(y | x) + a KL(mean of the agents' probabilities || the student's)."""

from collections.abc import Sequence

import torch
from torch import Tensor

from rsl_fairseq.training.objectives.chunking import Chunk, chunked_loss, log_probabilities
from rsl_fairseq.training.objectives.likelihood import (
    Labels,
    cross_entropy,
    cross_entropy_gradient_,
)


def distillation_loss(
    outputs: Tensor,
    output_weight: Tensor | None,
    labels: Labels,
    agents: Sequence[tuple[Tensor, Tensor | None]],
    share: float,
) -> tuple[Tensor, Tensor]:
    """Return the summed loss, and each token's negative log-likelihood and divergence [2, N].

    An agent is its outputs [1, N, D] and its output weight. `share` is a.
    """

    def objective(log_probs: Tensor, rows: slice) -> Chunk:
        part = labels.part(rows, log_probs)
        each = [log_probabilities(features[:, rows], weight).exp_() for features, weight in agents]
        mean = torch.stack(each).mean(0)
        kl = (torch.xlogy(mean, mean) - mean * log_probs).sum(2)
        losses, nll = cross_entropy(log_probs, part)
        pull = mean.neg_().add_(log_probs.exp_()).mul_(share * part.weights[:, None])
        gradient = cross_entropy_gradient_(log_probs, part, (1 - share) * part.weights[None])
        loss = (((1 - share) * losses + share * kl) * part.weights).sum()
        return Chunk(loss, gradient.add_(pull), torch.cat([nll, kl]))

    return chunked_loss(outputs, output_weight, objective)
