"""The residual connection around a sublayer."""

from torch import Tensor, nn

from rsl_fairseq.models.layers.dropout import Dropout


class Residual(nn.Module):
    """Use as `x = residual.leave(sublayer(residual.enter(x)), x)`."""

    def __init__(self, width: int, dropout: float, norm_first: bool) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.dropout = Dropout(dropout)
        self.norm_first = norm_first

    def enter(self, x: Tensor) -> Tensor:
        return self.norm(x) if self.norm_first else x

    def leave(self, output: Tensor, x: Tensor) -> Tensor:
        x = self.dropout(output, x)
        return x if self.norm_first else self.norm(x)
