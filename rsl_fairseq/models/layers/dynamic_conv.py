"""Dynamic convolution (Wu et al. 2019)."""

from torch import Tensor, nn

from rsl_fairseq.compat.cpu_matmul import multiply
from rsl_fairseq.models.layers.attention import Remember, merge_heads, split_heads
from rsl_fairseq.models.layers.dropout import Dropout
from rsl_fairseq.models.layers.linear import linear


def band_matrix(kernels: Tensor, left: int) -> Tensor:
    """Spread kernels [..., T, W] into the matrix [..., T, T] that applies them.

    Tap w of row t lands in column t + w - left.
    """
    length, taps = kernels.shape[-2:]
    # Reading padded rows back one element shorter shifts each row one further to the right.
    flat = nn.functional.pad(kernels, (0, length)).flatten(-2)[..., :-length]
    return flat.unflatten(-1, (length, length + taps - 1))[..., left : left + length]


class DynamicConv(nn.Module):
    """Each position predicts its own kernel for each head.

    The softmax always runs over all taps, also those outside the sentence, which meet zeros.
    So a score depends neither on the length of the batch nor on how it is computed.
    """

    def __init__(
        self, width: int, heads: int, taps: int, glu: bool, causal: bool, dropout: float
    ) -> None:
        super().__init__()
        self.heads, self.taps, self.glu = heads, taps, glu
        self.left = taps - 1 if causal else taps // 2
        self.project = linear(width, 2 * width if glu else width)
        self.kernel = linear(width, heads * taps, bias=False)
        self.dropout = Dropout(dropout)
        self.output = linear(width, width)

    def forward(self, x: Tensor, padding: Tensor | None = None) -> Tensor:
        """Convolve whole sentences [B, T, D]. `padding` [B, T] marks what is read as zeros."""
        values, kernels = self._values_and_kernels(x)
        if padding is not None:
            values = values.masked_fill(padding[:, None, :, None], 0)
        return self.output(merge_heads(multiply(band_matrix(kernels, self.left), values)))

    def step(self, x: Tensor, lineage: Tensor, first_slot: int, remember: Remember) -> Tensor:
        """Convolve the newest position [B, K, D] of K beams with their earlier ones.

        `lineage` [B, K, W'] holds the history slots of each beam's last W' <= W positions, none of
        which is below `first_slot`.
        """
        values, kernels = self._values_and_kernels(x)
        window = remember("values", values)[:, :, first_slot:]
        kernels = kernels[..., -lineage.size(-1) :]
        slots = (lineage - first_slot)[:, None].expand_as(kernels)
        spread = kernels.new_zeros(*kernels.shape[:3], window.size(2)).scatter_(3, slots, kernels)
        return self.output(merge_heads(multiply(spread, window)))

    def _values_and_kernels(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """[B, H, T, d] and [B, H, T, W]"""
        x = self.project(x)
        if self.glu:
            x = nn.functional.glu(x)
        # Taps go before positions for the softmax, which is slow along a short last axis.
        logits = multiply(self.kernel.weight, x.flatten(0, 1).T)
        kernels = self.dropout(logits.view(self.heads, self.taps, -1).softmax(1))
        return split_heads(x, self.heads), kernels.unflatten(2, x.shape[:2]).permute(2, 0, 3, 1)
