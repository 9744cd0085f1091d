"""Ways to pick the continuations of a step from log-probabilities [B, K, V]."""

import math
from typing import NamedTuple

import torch
from torch import Tensor


class Candidates(NamedTuple):
    """C continuations for each sentence. All are [B, C]."""

    scores: Tensor  # of the whole prefix, in nats
    parents: Tensor  # the beam that is continued
    tokens: Tensor


def best_candidates(log_probs: Tensor, scores: Tensor, count: int) -> Candidates:
    """Return the `count` best sums of `scores` [B, K] and `log_probs`, best first.

    `topk` is slow over K * V values and `amax` is fast. So the vocabulary is dealt into groups, and
    only the `count` groups with the best maxima are searched. They hold all the winners.
    """
    sentences, beams, size = log_probs.shape
    depth = math.isqrt(size // 2)
    groups = size // max(depth, 1)
    groups -= groups % 32 if groups > 32 else 0  # A CPU's `amax` is slow on what is left over.
    if depth < 2 or groups < count:
        totals = (log_probs + scores[..., None]).flatten(1)
        best, places = totals.topk(min(count, beams * size))
        return Candidates(best, places // size, places % size)

    # Group g holds the tokens g, g + groups, g + 2 groups... The first few hold one more.
    whole, rest = divmod(size, groups)
    maxima = log_probs[..., : whole * groups].unflatten(2, (whole, groups)).amax(2)
    if rest:
        maxima[..., :rest] = torch.maximum(maxima[..., :rest], log_probs[..., whole * groups :])
    chosen = maxima.add_(scores[..., None]).flatten(1).topk(count, sorted=False).indices
    parents = chosen // groups
    tokens = (chosen % groups)[..., None] + torch.arange(0, size, groups, device=scores.device)
    places = tokens.clamp(max=size - 1).add_(parents[..., None] * size).flatten(1)
    totals = log_probs.flatten(1).gather(1, places).view(sentences, count, -1)
    totals += scores.gather(1, parents)[..., None]
    if rest:
        totals[..., -1].masked_fill_(tokens[..., -1] >= size, -torch.inf)
    best, winners = totals.flatten(1).topk(count)
    places = places.gather(1, winners)
    return Candidates(best, places // size, places % size)


def sampled_candidates(
    log_probs: Tensor, scores: Tensor, count: int, top_k: int, top_p: float
) -> Candidates:
    """Sample the next token of each of `count` beams. At the first step all share one beam.

    A positive `top_p` or, failing that, `top_k` restricts the draw. Scores are not renormalised.
    """
    sentences, beams, _ = log_probs.shape
    rows, tokens = log_probs.flatten(0, 1), None
    if top_p > 0:
        rows, tokens = rows.sort(descending=True)
        probabilities = rows.exp()
        rows = rows.masked_fill(probabilities.cumsum(1) - probabilities >= top_p, -torch.inf)
    elif top_k > 0:
        rows, _, tokens = best_candidates(rows[:, None], rows.new_zeros(len(rows), 1), top_k)
    # A beam that has ended may have no token left. It draws any, and its score stays -inf.
    draws = torch.multinomial(rows.softmax(1).nan_to_num_(1.0), count // beams, replacement=True)
    totals = rows.gather(1, draws) + scores.reshape(-1, 1)
    if tokens is not None:
        draws = tokens.gather(1, draws)
    parents = torch.arange(count, device=scores.device) % beams
    return Candidates(
        totals.view(sentences, count), parents.expand(sentences, -1), draws.view(sentences, count)
    )
