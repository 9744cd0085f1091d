"""Dropout whose masks are cheap on a CPU."""

import numpy as np
import torch
from torch import Tensor, nn

_LEVELS = 2**16


class Dropout(nn.Module):
    """`nn.Dropout`, with an optional residual sum in the same pass.

    torch's CPU generator draws one double for each element. Here one 64-bit draw serves four
    elements, so the rate is rounded to a multiple of 2^-16. torch's seed still fixes the masks.
    """

    def __init__(self, rate: float) -> None:
        super().__init__()
        if not 0 <= rate < 1:
            raise ValueError(f"A dropout rate must be at least 0 and below 1, not {rate}.")
        self.rate = rate
        self.retained = False

    def forward(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        """Return `x` with dropout applied, plus `residual` if there is one."""
        if self.rate > 0 and (self.training or self.retained):
            if x.device.type == "cpu":
                mask = self._mask(x)
                return x * mask if residual is None else torch.addcmul(residual, x, mask)
            x = nn.functional.dropout(x, self.rate)
        return x if residual is None else x + residual

    def _mask(self, x: Tensor) -> Tensor:
        threshold = min(round(self.rate * _LEVELS), _LEVELS - 1)
        generator = np.random.SFC64(int(torch.randint(2**62, ())))
        draws = generator.random_raw((x.numel() + 3) // 4).view(np.uint16)[: x.numel()]
        mask = (draws >= threshold).astype(np.float32)
        mask *= _LEVELS / (_LEVELS - threshold)
        return torch.from_numpy(mask).view(x.shape).to(x.dtype)

    def make_generation_fast_(self, retain_dropout: bool = False, **_: object) -> None:
        """Keep dropout on in decoding, if fairseq was given `--retain-dropout`."""
        self.retained = retain_dropout
