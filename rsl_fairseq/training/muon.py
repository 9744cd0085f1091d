"""The optimizer `rsl_muon`: Muon (Jordan et al. 2024) for the layers' matrices, AdamW for the rest.

Muon gives every singular direction of a matrix's momentum the same step. That step is scaled to the
size of AdamW's (Liu et al. 2025), so one learning rate and one weight decay serve both.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import torch
from fairseq.optim import FairseqOptimizer
from torch import Tensor, nn

from rsl_fairseq.compat.cpu_matmul import HAS_BF16
from rsl_fairseq.training.fused_adam import FusedAdamConfig, adam_settings

_MOMENTUM = 0.95
_ADAM_STEP = 0.2  # the usual root mean square of AdamW's step, over the learning rate
# A few rounds of this odd polynomial take every singular value from (0, 1] to about 1.
_POLYNOMIAL, _ROUNDS = (3.4445, -4.775, 2.0315), 5
_MATRICES = "matrices"


def prepare_for_muon(trainer: Any) -> None:
    """Mark the weights that Muon is for, before the trainer builds its optimizer.

    fairseq gives an optimizer no names. Under `--fp16` it gives it copies of the weights, which
    keep only their `param_group`, and it would join them all into one tensor.
    """
    trainer.cfg.common.fp16_no_flatten_grads = True
    model, symbols = trainer.get_model(), len(trainer.task.target_dictionary)
    tables = {id(layer.weight) for layer in model.modules() if isinstance(layer, nn.Embedding)}
    for name, weight in model.named_parameters():
        is_output_layer = name.endswith("output_projection.weight") and len(weight) == symbols
        if weight.dim() == 2 and id(weight) not in tables and not is_output_layer:
            weight.param_group = _MATRICES


@dataclass
class MuonConfig(FusedAdamConfig):
    """The flags of `rsl_muon`. fairseq tells optimizers apart by these classes."""


class Muon(FairseqOptimizer):
    """It takes the flags of `rsl_adam`. Biases and the norms' gains get no weight decay."""

    def __init__(self, cfg: MuonConfig, params: Iterable[Tensor]) -> None:
        super().__init__(cfg)
        matrices: list[Tensor] = []
        tables: list[Tensor] = []
        vectors: list[Tensor] = []
        for weight in params:
            if getattr(weight, "param_group", None) == _MATRICES:
                matrices.append(weight)
            else:
                (tables if weight.dim() > 1 else vectors).append(weight)
        if not matrices:
            raise ValueError("rsl_muon needs --task rsl_translation, or one of our architectures.")
        groups = [{"params": x} for x in (matrices, tables, vectors)]
        self._optimizer = _MuonAndAdam(groups, fused=True, **self.optimizer_config)

    @property
    def optimizer_config(self) -> dict[str, Any]:
        return adam_settings(self.cfg)


class _MuonAndAdam(torch.optim.AdamW):
    """Its three groups are the matrices, the embeddings and the vectors."""

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        matrices, _, vectors = self.param_groups
        vectors["weight_decay"] = 0  # On resuming, fairseq gives every group the flag's value.
        by_shape = defaultdict(list)
        for weight in matrices["params"]:
            if weight.grad is not None:
                ahead = self._look_ahead(weight)
                is_tall = weight.size(0) > weight.size(1)
                wide, ahead = (weight.T, ahead.T) if is_tall else (weight, ahead)
                by_shape[wide.shape].append((wide, ahead))
                weight.grad = None  # So AdamW passes it over.
        rate = matrices["lr"]
        for (_, width), pairs in by_shape.items():
            steps = orthogonalized(torch.stack([ahead for _, ahead in pairs]))
            for (wide, _), step in zip(pairs, steps, strict=True):
                wide.mul_(1 - rate * matrices["weight_decay"])
                wide.add_(step, alpha=-rate * _ADAM_STEP * width**0.5)
        super().step()

    def _look_ahead(self, weight: Any) -> Tensor:
        """Update a weight's momentum, and return Nesterov's direction."""
        state = self.state[weight]
        if not state:  # AdamW expects a `step` in every state that it loads.
            state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
        return weight.grad.lerp(state["momentum"].lerp_(weight.grad, 1 - _MOMENTUM), _MOMENTUM)


def orthogonalized(matrices: Tensor) -> Tensor:
    """Return matrices [B, M, N], where M <= N, with their singular values moved to about 1.

    That needs little precision, so it is done in half precision wherever that is faster.
    """
    dtype = torch.float16 if matrices.is_cuda else torch.bfloat16 if HAS_BF16 else torch.float32
    x = nn.functional.normalize(matrices, dim=(1, 2)).to(dtype)  # type: ignore[arg-type]
    linear, cubic, quintic = _POLYNOMIAL
    for _ in range(_ROUNDS):
        gram = x @ x.mT
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=cubic, alpha=quintic), x, beta=linear)
    return x
