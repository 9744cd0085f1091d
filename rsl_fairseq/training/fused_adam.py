"""The optimizer `rsl_adam`: torch's fused AdamW, on CPU and GPU, with no need for apex."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, List

import torch
from fairseq.dataclass import FairseqDataclass
from fairseq.optim import FairseqOptimizer
from omegaconf import II
from torch import Tensor

from rsl_fairseq.compat.flags import flag


@dataclass
class FusedAdamConfig(FairseqDataclass):
    adam_betas: str = flag("(0.9, 0.999)", "Adam's two decay rates")
    adam_eps: float = flag(1e-8, "Adam's epsilon")
    weight_decay: float = flag(0.0, "decoupled weight decay")
    lr: List[float] = II("optimization.lr")


class FusedAdam(FairseqOptimizer):
    def __init__(self, cfg: FusedAdamConfig, params: Iterable[Tensor]) -> None:
        super().__init__(cfg)
        self._optimizer = torch.optim.AdamW(params, fused=True, **self.optimizer_config)

    @property
    def optimizer_config(self) -> dict[str, Any]:
        first, second = map(float, self.cfg.adam_betas.strip("()[] ").split(","))
        return {
            "lr": self.cfg.lr[0],
            "betas": (first, second),
            "eps": self.cfg.adam_eps,
            "weight_decay": self.cfg.weight_decay,
        }

    @property
    def supports_flat_params(self) -> bool:
        return True
