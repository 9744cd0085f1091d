"""A loss over the whole vocabulary, computed without ever holding all logits at once."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from rsl_fairseq.compat.cpu_matmul import project, summed_outer
from rsl_fairseq.training.objectives.half_precision import scaled_gradients


class Chunk(NamedTuple):
    """An objective's result for n tokens, each seen in K branches."""

    loss: Tensor  # their weighted sum
    gradient: Tensor  # [K, n, V]: of that sum, in the logits
    figures: Tensor  # [F, n]: whatever the caller wants to know of each token


Objective = Callable[[Tensor, slice], Chunk]
"""Takes log-probabilities [K, n, V], which it may overwrite, and which tokens they are."""


def chunk_rows(outputs: Tensor) -> int:
    """Return the number of tokens whose logits are held at once on the device of `outputs`."""
    return 256 if outputs.device.type == "cpu" else 1024


def log_probabilities(outputs: Tensor, output_weight: Tensor | None) -> Tensor:
    """Return log-probabilities over the vocabulary, in float32 or better.

    `outputs` are features, or logits if there is no `output_weight`.
    """
    logits = outputs if output_weight is None else project(outputs, output_weight)
    return logits.log_softmax(-1, dtype=torch.promote_types(logits.dtype, torch.float32))


def chunked_loss(
    outputs: Tensor, output_weight: Tensor | None, objective: Objective
) -> tuple[Tensor, Tensor]:
    """Return the summed loss and figures [F, N], from features [K, N, D] or logits [K, N, V]."""
    if output_weight is not None and torch.is_autocast_enabled(outputs.device.type):
        # fairseq's --amp. The gradients must know the precision that the products will have.
        dtype = torch.get_autocast_dtype(outputs.device.type)
        outputs, output_weight = outputs.to(dtype), output_weight.to(dtype)
    return _ChunkedLoss.apply(outputs, output_weight, objective, torch.is_grad_enabled())


class _ChunkedLoss(torch.autograd.Function):
    """Takes each chunk's gradient while its logits exist, so nothing is stored or recomputed."""

    @staticmethod
    def forward(
        ctx: Any, outputs: Tensor, weight: Tensor | None, objective: Objective, training: bool
    ) -> tuple[Tensor, Tensor]:
        exact = torch.promote_types(outputs.dtype, torch.float32)
        output_gradient = torch.zeros_like(outputs, dtype=exact)
        weight_gradient = None if weight is None else weight.new_zeros(weight.T.shape, dtype=exact)
        losses, figures, size = [], [], chunk_rows(outputs) // len(outputs) or 1
        for start in range(0, outputs.size(1), size):
            rows = slice(start, start + size)
            part = outputs[:, rows].contiguous()
            chunk = objective(log_probabilities(part, weight), rows)
            losses.append(chunk.loss)
            figures.append(chunk.figures)
            if weight is None or weight_gradient is None:
                output_gradient[:, rows] = chunk.gradient
            elif training and outputs.dtype == torch.float16:
                error = chunk.gradient.flatten(0, 1)
                in_features, in_weight = scaled_gradients(error, part.flatten(0, 1), weight)
                output_gradient[:, rows] = in_features.view(part.shape)
                weight_gradient += in_weight
            elif training:
                error = chunk.gradient.to(outputs.dtype)
                output_gradient[:, rows] = project(error, weight.T)
                weight_gradient += summed_outer(part.flatten(0, 1), error.flatten(0, 1))
        ctx.save_for_backward(output_gradient, weight_gradient)
        ctx.mark_non_differentiable(joined := torch.cat(figures, 1))
        return torch.stack(losses).sum(), joined

    @staticmethod
    def backward(ctx: Any, scale: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        outputs, weight = ctx.saved_tensors
        return outputs * scale, None if weight is None else weight.T * scale, None, None
