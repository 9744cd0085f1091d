"""Eq. 1 of the consistency paper: l1 CE(y | x) + l2 KL(p(. | y<t, x) || p(. | y<t, u))."""

import torch
from torch import Tensor

from rsl_fairseq.training.objectives.chunking import Chunk, chunked_loss
from rsl_fairseq.training.objectives.likelihood import (
    Labels,
    cross_entropy,
    cross_entropy_gradient_,
)


def divergence(log_probs: Tensor, probs: Tensor, symmetric: bool) -> tuple[Tensor, Tensor, Tensor]:
    """Return the divergence [mu, N] of p and each q in nats, and its gradients in their logits.

    Both arguments are [1 + mu, N, V]. Branch 0 is p, and the mu others are q.

    It is KL(p || q) with p held fixed, or else (KL(p || q) + KL(q || p)) / 2 with neither held.
    """
    p, q, gap = probs[:1], probs[1:], log_probs[:1] - log_probs[1:]
    forward = (p * gap).sum(2, keepdim=True)
    if not symmetric:
        return forward[..., 0], p.new_zeros(()), q - p
    backward, difference = -(q * gap).sum(2, keepdim=True), p - q
    in_p = torch.addcmul(difference, p, gap - forward).mul_(0.5)
    in_q = difference.addcmul_(q, gap.add_(backward)).mul_(-0.5)
    return (forward + backward)[..., 0] / 2, in_p, in_q


def consistency_loss(
    outputs: Tensor,
    output_weight: Tensor | None,
    labels: Labels,
    kept: Tensor,
    ce_weight: float,
    kl_weight: float,
    symmetric: bool,
) -> tuple[Tensor, Tensor]:
    """Return the summed loss, and each token's negative log-likelihood and divergence [2, N].

    Branch 0 of `outputs` has seen the source, and the other mu its paraphrases, whose divergences
    are averaged. One that `kept` [mu, N] rejects adds nothing. With `symmetric`, as in R-Drop, the
    two branches of a kept pair also share its cross-entropy.
    """

    def objective(log_probs: Tensor, rows: slice) -> Chunk:
        part, probs = labels.part(rows, log_probs), log_probs.exp()
        shares = kept[:, rows].to(probs.dtype) / len(kept)
        branches = torch.cat([1 - shares.sum(0, keepdim=True) / 2, shares / 2]) if symmetric else 1
        ce_weights, kl_weights = ce_weight * part.weights[None] * branches, kl_weight * shares
        kl_weights = kl_weights * part.weights
        losses, nll = cross_entropy(log_probs[: len(ce_weights)], part)
        kl, in_p, in_q = divergence(log_probs, probs, symmetric)
        cross_entropy_gradient_(probs[: len(ce_weights)], part, ce_weights)
        if symmetric:
            probs[0] += in_p.mul_(kl_weights[..., None]).sum(0)
            probs[1:].addcmul_(in_q, kl_weights[..., None])
        else:
            torch.mul(in_q, kl_weights[..., None], out=probs[1:])
        loss = (losses * ce_weights).sum() + (kl * kl_weights).sum()
        return Chunk(loss, probs, torch.stack([nll[0], (kl * shares).sum(0)]))

    return chunked_loss(outputs, output_weight, objective)
