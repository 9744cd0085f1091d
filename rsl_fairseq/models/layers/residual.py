"""The residual connection around a sublayer."""

from torch import Tensor, nn

from rsl_fairseq.models.layers.dropout import Dropout


class Residual(nn.Module):
    """Layer norm, dropout and the residual sum around a sublayer.

    Use as `x = residual.leave(sublayer(residual.enter(x)), x)`.
    """

    def __init__(self, width: int, dropout: float, norm_first: bool) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.dropout = Dropout(dropout)
        self.norm_first = norm_first

    def enter(self, x: Tensor) -> Tensor:
        """Return the sublayer's input: `x`, normalised if the norm comes first."""
        return self.norm(x) if self.norm_first else x

    def leave(self, output: Tensor, x: Tensor) -> Tensor:
        """Return `x` plus the sublayer's `output` after dropout, normalised if the norm is last."""
        x = self.dropout(output, x)
        return x if self.norm_first else self.norm(x)
