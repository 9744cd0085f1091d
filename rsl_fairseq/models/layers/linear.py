"""Linear layers, initialised as fairseq's Transformer initialises them."""

from torch import Tensor, nn

from rsl_fairseq.compat.cpu_matmul import Linear
from rsl_fairseq.models.layers.dropout import Dropout


def linear(inputs: int, outputs: int, bias: bool = True, parts: int = 1) -> Linear:
    """Return a Xavier-initialised layer. `parts` > 1 fuses that many attention projections."""
    layer = Linear(inputs, outputs * parts, bias=bias)
    for part in layer.weight.detach().chunk(parts):
        nn.init.xavier_uniform_(part, gain=1.0 if parts == 1 else 2**-0.5)
    if bias:
        nn.init.zeros_(layer.bias)
    return layer


class FeedForward(nn.Module):
    """The Transformer's feed-forward sublayer: two linear layers with a ReLU between them."""

    def __init__(self, width: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.expand = Linear(width, hidden)
        self.dropout = Dropout(dropout)
        self.contract = Linear(hidden, width)

    def forward(self, x: Tensor) -> Tensor:
        # Flat, because an in-place ReLU on a view would make autograd copy it.
        hidden = self.expand(x.flatten(0, -2)).relu_()
        return self.contract(self.dropout(hidden)).view(x.shape)
