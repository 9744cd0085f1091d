"""Matrix products that use AVX-512 on AMD processors.

torch hands float32 products to Intel's MKL, which keeps to AVX2 there. oneDNN, which torch also
carries, is about twice as fast. On other hardware these are torch's own products.
"""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

_CPU = Path("/proc/cpuinfo")
USE_ONEDNN = (
    torch.backends.mkldnn.is_available()
    and torch.backends.cpu.get_cpu_capability() == "AVX512"
    and _CPU.exists()
    and "AuthenticAMD" in _CPU.read_text()
)
_LEAST_WORK = 2**21  # multiplications; below that, calling oneDNN costs more than it saves


def project(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`nn.functional.linear`"""
    rows = x.numel() // x.size(-1)
    if not _suits(x, rows * weight.numel()):
        return nn.functional.linear(x, weight, bias)
    flat = x.reshape(rows, -1)
    if torch.is_grad_enabled():
        output = _Projection.apply(flat, weight, bias)
    else:
        output = _onednn(_padded(flat), weight, bias)[:rows]
    return output if x.dim() == 2 else output.view(*x.shape[:-1], -1)


def summed_outer(a: Tensor, b: Tensor) -> Tensor:
    """`a.T @ b` for [N, I] and [N, J], without a gradient."""
    if not _suits(a, a.numel() * b.size(1)):
        return a.T @ b
    return _summed_outer(_padded(a), _padded(b))


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return project(input, self.weight, self.bias)


def _suits(x: Tensor, work: int) -> bool:
    plain = x.is_cpu and x.dtype == torch.float32
    return USE_ONEDNN and plain and work >= _LEAST_WORK and not torch.is_autocast_enabled("cpu")


def _onednn(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


def _summed_outer(a: Tensor, b: Tensor) -> Tensor:
    # The first operand is copied to be transposed, so it should be the smaller.
    return _onednn(a.T, b.T) if a.size(1) <= b.size(1) else _onednn(b.T, a.T).T


def _padded(x: Tensor) -> Tensor:
    """oneDNN compiles a kernel for each shape. So rows of zeros leave 8 sizes for each doubling."""
    extra = -len(x) % (1 << max(len(x).bit_length() - 4, 0))
    return torch.cat([x, x.new_zeros(extra, x.size(1))]) if extra else x


class _Projection(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        padded = _padded(x)
        ctx.save_for_backward(padded, weight)
        # Cut in place: autograd forbids changing a view that a custom function made.
        return _onednn(padded, weight, bias).resize_(len(x), len(weight))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        x, weight = ctx.saved_tensors
        padded = _padded(gradient)
        bias = gradient.sum(0) if ctx.needs_input_grad[2] else None
        return _onednn(padded, weight.T)[: len(gradient)], _summed_outer(padded, x), bias
