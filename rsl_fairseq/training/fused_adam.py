"""The optimizer `rsl_adam`: torch's fused AdamW, on CPU and GPU, with no need for apex."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, List

import torch
from fairseq.dataclass import FairseqDataclass
from fairseq.optim import FairseqOptimizer
from fairseq.optim.adam import Adam
from omegaconf import II
from torch import Tensor

from rsl_fairseq.compat.flags import flag


@dataclass
class FusedAdamConfig(FairseqDataclass):
    """The flags of the optimizer `rsl_adam`."""

    adam_betas: str = flag("(0.9, 0.999)", "Adam's two decay rates")
    adam_eps: float = flag(1e-8, "Adam's epsilon")
    weight_decay: float = flag(0.0, "decoupled weight decay")
    lr: List[float] = II("optimization.lr")


def adam_settings(cfg: FusedAdamConfig) -> dict[str, Any]:
    """Return the flags as the arguments of torch's AdamW."""
    first, second = map(float, cfg.adam_betas.strip("()[] ").split(","))
    return {
        "lr": cfg.lr[0],
        "betas": (first, second),
        "eps": cfg.adam_eps,
        "weight_decay": cfg.weight_decay,
    }


class FusedAdam(FairseqOptimizer):
    """AdamW in one kernel. Under `--memory-efficient-fp16` it is fairseq's own Adam instead.

    There the weights are float16, and torch would keep the moments so too, where they underflow.
    """

    def __init__(self, cfg: FusedAdamConfig, params: Iterable[Tensor]) -> None:
        super().__init__(cfg)
        params = list(params)
        half = any(weight.dtype == torch.float16 for weight in params)
        kind = Adam if half else partial(torch.optim.AdamW, fused=True)
        self._optimizer = kind(params, **self.optimizer_config)

    @property
    def optimizer_config(self) -> dict[str, Any]:
        return adam_settings(self.cfg)

    @property
    def supports_flat_params(self) -> bool:
        return True

    @property
    def supports_memory_efficient_fp16(self) -> bool:
        return True
