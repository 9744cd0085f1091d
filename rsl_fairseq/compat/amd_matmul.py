"""Matrix products that use AVX-512 on AMD processors.

Upstream fault: torch hands float32 products to Intel's MKL, which keeps to AVX2 there. oneDNN,
which torch also carries, is about twice as fast, but only a private operator reaches it. So that
operator is tried once. Where it fails, and on other hardware, these are torch's own products.
"""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

_CPU = Path("/proc/cpuinfo")
_LEAST_WORK = 2**21  # multiplications; below that, calling oneDNN costs more than it saves


def project(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return `nn.functional.linear(x, weight, bias)`, by the faster library."""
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
    """Return `a.T @ b` for [N, I] and [N, J], without a gradient."""
    if not _suits(a, a.numel() * b.size(1)):
        return a.T @ b
    return _summed_outer(_padded(a), _padded(b))


def onednn_works() -> bool:
    """Return whether the private operator exists, and is right in each way that it is used here."""
    x = torch.arange(48, dtype=torch.float32, device="cpu").view(8, 6) % 7
    weight, bias = x[:4] - 3, x[1, :4]
    try:
        with torch.no_grad():
            found = _onednn(x, weight, bias), _onednn(x.T, x.T)
        # Sums of small integers are exact in any order.
        return found[0].equal(x @ weight.T + bias) and found[1].equal(x.T @ x)
    except (AttributeError, RuntimeError, TypeError):
        return False


class Linear(nn.Linear):
    """`nn.Linear`, by the faster library."""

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


def _is_amd_with_avx512() -> bool:
    try:
        return (
            torch.backends.cpu.get_cpu_capability() == "AVX512"
            and "AuthenticAMD" in _CPU.read_text()
        )
    except (AttributeError, OSError):
        return False


USE_ONEDNN = _is_amd_with_avx512() and onednn_works()
