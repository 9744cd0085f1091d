"""Reversal of target subwords and source positions, for right-to-left models."""

import torch
from torch import Tensor


def mirror_index(lengths: Tensor, size: int) -> Tensor:
    """Return the index [B, size] that reverses the first `lengths[b]` positions of row b.

    It is its own inverse.
    """
    positions = torch.arange(size, device=lengths.device)
    lengths = lengths[:, None]
    return torch.where(positions < lengths, lengths - 1 - positions, positions)


def reverse_decoder_input(previous: Tensor, pad: int) -> tuple[Tensor, Tensor]:
    """Turn rows `EOS y1 .. yn pad` into `EOS yn .. y1 pad`.

    Also returns the index that brings the outputs, for `yn .. y1 EOS`, back to `y1 .. yn EOS`.
    """
    order = mirror_index(previous.ne(pad).sum(1) - 1, previous.size(1))
    words = previous[:, 1:].gather(1, order[:, :-1])
    return torch.cat([previous[:, :1], words], dim=1), order


def reorder_positions(x: Tensor, order: Tensor) -> Tensor:
    """Return `x` [B, T, D] with each row's positions in the `order` [B, T]."""
    rows = order + torch.arange(len(x), device=x.device)[:, None] * x.size(1)
    return x.flatten(0, 1).index_select(0, rows.flatten()).view(x.shape)


def source_positions(real: Tensor, from_the_end: bool) -> Tensor:
    """Return the position [B, S] of each token where `real` holds. EOS has the last one.

    A right-to-left decoder starts near the source's last word. Counting from there gives that word
    the same position in every sentence, as the first word has for a left-to-right one.
    """
    positions = (real.cumsum(1) - 1).clamp_(min=0)
    if not from_the_end:
        return positions
    words = positions[:, -1:]
    return torch.where(positions < words, words - 1 - positions, positions)
