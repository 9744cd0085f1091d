"""Eq. 1 and Eq. 3: cross-entropy, computed without ever holding all logits at once."""

from typing import Any

import torch
from torch import Tensor

from rsl_fairseq.compat.products import project, summed_outer


def _chunk_rows(features: Tensor) -> int:
    return 256 if features.device.type == "cpu" else 1024


def _log_softmax(logits: Tensor) -> Tensor:
    return logits.log_softmax(-1, dtype=torch.promote_types(logits.dtype, torch.float32))


def _smoothed(log_probs: Tensor, targets: Tensor, smoothing: Tensor) -> tuple[Tensor, Tensor]:
    """Each token's loss and its negative log-likelihood. Smoothing goes to the other V - 1."""
    nll = -log_probs.gather(1, targets[:, None])[:, 0]
    share = smoothing / (log_probs.size(1) - 1)
    return (1 - smoothing - share) * nll - share * log_probs.sum(1), nll


def cross_entropy(
    logits: Tensor, targets: Tensor, weights: Tensor, smoothing: Tensor
) -> tuple[Tensor, Tensor]:
    """The weighted sum of label-smoothed losses, and each token's negative log-likelihood.

    `logits` is [N, V]. `targets`, `weights` and `smoothing` are [N].
    """
    log_probs = _log_softmax(logits)
    losses, nll = _smoothed(log_probs, targets, smoothing.to(log_probs.dtype))
    return (losses * weights.to(losses.dtype)).sum(), nll.detach()


def projected_cross_entropy(
    features: Tensor, output_weight: Tensor, targets: Tensor, weights: Tensor, smoothing: Tensor
) -> tuple[Tensor, Tensor]:
    """`cross_entropy(features @ output_weight.T, ...)`, with features [N, D], in chunks."""
    return _ProjectedCrossEntropy.apply(
        features, output_weight, targets, weights, smoothing, torch.is_grad_enabled()
    )


@torch.no_grad()
def target_log_probs(features: Tensor, output_weight: Tensor, targets: Tensor) -> Tensor:
    """log p of each target [N], from features [N, D], in chunks."""
    rows = _chunk_rows(features)
    return torch.cat(
        [
            _log_softmax(project(chunk, output_weight)).gather(1, wanted[:, None])[:, 0]
            for chunk, wanted in zip(features.split(rows), targets.split(rows), strict=True)
        ]
    )


class _ProjectedCrossEntropy(torch.autograd.Function):
    """Takes each chunk's gradient while its logits exist, so nothing is stored or recomputed."""

    @staticmethod
    def forward(
        ctx: Any,
        features: Tensor,
        output_weight: Tensor,
        targets: Tensor,
        weights: Tensor,
        smoothing: Tensor,
        need_gradient: bool,
    ) -> tuple[Tensor, Tensor]:
        exact = torch.promote_types(features.dtype, torch.float32)
        weights, smoothing = weights.to(exact), smoothing.to(exact)
        losses, nll = torch.empty_like(weights), torch.empty_like(weights)
        feature_gradient = torch.zeros_like(features, dtype=exact)
        weight_gradient = output_weight.new_zeros(output_weight.shape[::-1], dtype=exact)
        for start in range(0, len(features), _chunk_rows(features)):
            rows = slice(start, start + _chunk_rows(features))
            log_probs = _log_softmax(project(features[rows], output_weight))
            losses[rows], nll[rows] = _smoothed(log_probs, targets[rows], smoothing[rows])
            if not need_gradient:
                continue
            # d loss / d logits = p - q, where q is the smoothed one-hot target.
            share = smoothing[rows, None] / (len(output_weight) - 1)
            error = log_probs.exp_().sub_(share)
            error.scatter_add_(1, targets[rows, None], smoothing[rows, None] + share - 1)
            error = error.to(features.dtype)
            feature_gradient[rows] = project(error, output_weight.T) * weights[rows, None]
            weighted = (features[rows] * weights[rows, None]).to(features.dtype)
            weight_gradient += summed_outer(weighted, error)
        ctx.save_for_backward(feature_gradient, weight_gradient.T)
        ctx.mark_non_differentiable(nll)
        return (losses * weights).sum(), nll

    @staticmethod
    def backward(ctx: Any, scale: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        feature_gradient, weight_gradient = ctx.saved_tensors
        return feature_gradient * scale, weight_gradient * scale, None, None, None, None
