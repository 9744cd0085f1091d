"""Token embeddings and sinusoidal positions."""

import math

import torch
from torch import Tensor, nn

from rsl_fairseq.models.layers.dropout import Dropout

# fairseq counts positions from 2. Doing the same keeps weights interchangeable with its models.
FIRST_POSITION = 2


def embedding_table(size: int, width: int, pad: int) -> nn.Embedding:
    """Return embeddings that start as those of fairseq's Transformer, with zeros for `pad`."""
    table = nn.Embedding(size, width, padding_idx=pad)
    nn.init.normal_(table.weight, std=width**-0.5)
    nn.init.zeros_(table.weight[pad])
    return table


def sinusoid_rates(width: int) -> Tensor:
    """Return the angle by which each of the width / 2 waves advances from position to position."""
    half = width // 2
    return torch.exp(torch.arange(half) * -(math.log(10000) / (half - 1)))


def sinusoids(length: int, width: int) -> Tensor:
    """Return position embeddings [length, width]: sines in a row's first half, then cosines."""
    angles = torch.arange(FIRST_POSITION, FIRST_POSITION + length)[:, None] * sinusoid_rates(width)
    return nn.functional.pad(torch.cat([angles.sin(), angles.cos()], dim=1), (0, width % 2))


class PositionalInput(nn.Module):
    """Scaled embeddings plus positions, then dropout. There is no limit on length."""

    table: Tensor

    def __init__(self, tokens: nn.Embedding, dropout: float) -> None:
        super().__init__()
        self.tokens = tokens
        self.dropout = Dropout(dropout)
        self.register_buffer("table", sinusoids(256, tokens.embedding_dim), persistent=False)

    def forward(self, tokens: Tensor, positions: Tensor | slice, length: int) -> Tensor:
        """Embed `tokens` [B, T] as [B, T, D]. `positions` count from 0, and are below `length`."""
        width, table = self.tokens.embedding_dim, self.table  # Another thread may replace it.
        if length > len(table):
            self.table = table = sinusoids(2 * length, width).to(table)
        x = torch.add(table[positions], self.tokens(tokens), alpha=math.sqrt(width))
        return self.dropout(x)
