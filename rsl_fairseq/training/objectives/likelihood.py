"""Eq. 1 and Eq. 3 of the RSL paper: label-smoothed cross-entropy."""

from typing import NamedTuple

import torch
from torch import Tensor

from rsl_fairseq.training.objectives.chunking import (
    Chunk,
    chunk_rows,
    chunked_loss,
    log_probabilities,
)


class Labels(NamedTuple):
    """The target, the weight and the label smoothing of each of N tokens. All are [N]."""

    targets: Tensor
    weights: Tensor
    smoothing: Tensor  # the probability that goes to the other V - 1 tokens

    def part(self, rows: slice, like: Tensor) -> "Labels":
        """Return the labels of those rows, with weights and smoothing of the type of `like`."""
        return Labels(self.targets[rows], *(x[rows].to(like.dtype) for x in self[1:]))


def cross_entropy(log_probs: Tensor, labels: Labels) -> tuple[Tensor, Tensor]:
    """Return each token's smoothed loss and negative log-likelihood [K, N], from [K, N, V]."""
    nll = -log_probs.gather(2, _places(labels, log_probs))[..., 0]
    share = labels.smoothing / (log_probs.size(2) - 1)
    return (1 - labels.smoothing - share) * nll - share * log_probs.sum(2), nll


def cross_entropy_gradient_(probs: Tensor, labels: Labels, weights: Tensor) -> Tensor:
    """Overwrite `probs` [K, N, V] with `weights` [K, N] times p - q, for the smoothed target q."""
    share = labels.smoothing[:, None] / (probs.size(2) - 1)
    peak = (labels.smoothing[:, None] + share - 1).expand(len(probs), -1, -1)
    return probs.sub_(share).scatter_add_(2, _places(labels, probs), peak).mul_(weights[..., None])


def likelihood_loss(
    outputs: Tensor, output_weight: Tensor | None, labels: Labels
) -> tuple[Tensor, Tensor]:
    """Return the weighted sum of losses, and each token's negative log-likelihood [1, N]."""

    def objective(log_probs: Tensor, rows: slice) -> Chunk:
        part = labels.part(rows, log_probs)
        losses, nll = cross_entropy(log_probs, part)
        gradient = cross_entropy_gradient_(log_probs.exp_(), part, part.weights[None])
        return Chunk((losses * part.weights).sum(), gradient, nll)

    return chunked_loss(outputs, output_weight, objective)


@torch.no_grad()
def target_log_probs(outputs: Tensor, output_weight: Tensor | None, targets: Tensor) -> Tensor:
    """Return each target's log-probability [N] in nats, from features [N, D], in chunks."""
    rows = chunk_rows(outputs)
    return torch.cat(
        [
            log_probabilities(chunk, output_weight).gather(1, wanted[:, None])[:, 0]
            for chunk, wanted in zip(outputs.split(rows), targets.split(rows), strict=True)
        ]
    )


def _places(labels: Labels, like: Tensor) -> Tensor:
    return labels.targets[None, :, None].expand(len(like), -1, -1)
