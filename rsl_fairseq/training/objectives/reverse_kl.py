"""Eq. 4: the gradient of KL(student || peers), estimated on the student's own output y.

The paper multiplies the gradient of log p(y) by log p(y) - m(y), where m(y) is the mean of the
peers' log-probabilities. Frozen at the E-step, that factor would leave the loss without a lower
bound. Taken from the live model, it is the slope of a square, so that square is the loss.
Peers that write in the student's order also allow an estimate token by token.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from rsl_fairseq.training.objectives.chunking import Chunk, chunked_loss, log_probabilities


def exact_reverse_kl(log_prob: Tensor, peers: Tensor) -> tuple[Tensor, Tensor]:
    """Return Eq. 4 as printed: the loss (log p - m)^2 / 2, and its slope in log p.

    All are [B], in nats.
    """
    gap = log_prob - peers
    return gap**2 / 2, gap


def robust_reverse_kl(
    log_prob: Tensor, peers: Tensor, lengths: Tensor, clip: float
) -> tuple[Tensor, Tensor]:
    """Return the loss n Huber(d), with d = (log p - m) / n, and its slope in log p. All are [B].

    The slope is d clipped to [-clip, clip] nats, so no token weighs more than that, however long
    the sentence is or however much a peer dislikes it.
    """
    gap = (log_prob - peers) / lengths
    slope = torch.clamp(gap, -clip, clip)
    return lengths * slope * (gap - slope / 2), slope


def token_reverse_kl(
    outputs: Tensor, output_weight: Tensor | None, peers: Sequence[tuple[Tensor, Tensor | None]]
) -> Tensor:
    """Return the sum over N places of the mean KL(student || peer) for the next token, in nats.

    The student and each peer are outputs [1, N, D] and an output weight. The gradient holds the
    prefixes fixed, so it does not push the student away from its own translation.
    """

    def objective(log_probs: Tensor, rows: slice) -> Chunk:
        each = [log_probabilities(features[:, rows], weight) for features, weight in peers]
        gap, probs = log_probs - torch.stack(each).mean(0), log_probs.exp()
        kl = (probs * gap).sum(2)
        return Chunk(kl.sum(), probs.mul_(gap.sub_(kl[..., None])), kl)

    return chunked_loss(outputs, output_weight, objective)[0]
