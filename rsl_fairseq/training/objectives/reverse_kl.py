"""Eq. 4: the gradient of KL(student || peers), estimated on the student's own output y.

The paper multiplies the gradient of log p(y) by log p(y) - m(y), where m(y) is the mean of the
peers' log-probabilities. Frozen at the E-step, that factor would leave the loss without a lower
bound. Taken from the live model, it is the slope of a square, so that square is the loss.
"""

import torch
from torch import Tensor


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
