"""Matrix products that use all of a CPU. On other hardware these are torch's own.

Upstream fault: torch hands float32 products to Intel's MKL, which keeps to AVX2 on AMD processors.
oneDNN, which torch also carries, is about twice as fast on those with AVX-512, but only a private
operator reaches it. So that operator is tried once, and used if it works.

Upstream fault: torch hands bfloat16 products to oneDNN, which compiles and keeps a kernel for each
shape. With batches of sentences that costs all that bfloat16 saves, and a gigabyte. So products
with weights are padded to a few shapes, and the others are done in float32.
"""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from rsl_fairseq.compat.no_triton import matmul

_CPU = Path("/proc/cpuinfo")
_MIN_WORK = 2**21  # multiplications; below that, calling oneDNN costs more than it saves
_BF16_ROWS = 32  # padding to so many costs next to nothing in bfloat16


def project(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return `nn.functional.linear(x, weight, bias)`, by the faster library."""
    rows = x.numel() // x.size(-1)
    if _is_cpu_bf16(weight):
        x, weight, bias = x.bfloat16(), weight.bfloat16(), None if bias is None else bias.bfloat16()
    elif not _suits(x, rows * weight.numel()):
        return nn.functional.linear(x, weight, bias)
    flat = x.reshape(rows, -1)
    if torch.is_grad_enabled():
        output = _Projection.apply(flat, weight, bias)
    else:
        output = _linear(_padded(flat), weight, bias)[:rows]
    return output if x.dim() == 2 else output.view(*x.shape[:-1], -1)


def summed_outer(a: Tensor, b: Tensor) -> Tensor:
    """Return `a.T @ b` for [N, I] and [N, J], without a gradient."""
    if not _is_cpu_bf16(a) and not _suits(a, a.numel() * b.size(1)):
        return a.T @ b
    return _summed_outer(_padded(a), _padded(b))


def multiply(a: Tensor, b: Tensor) -> Tensor:
    """Return `a @ b` for shapes that keep changing. On a CPU, bfloat16 becomes float32."""
    if not _is_cpu_bf16(b):
        return matmul(a, b)
    with torch.autocast("cpu", enabled=False):
        return matmul(a.float(), b.float())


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


def _is_cpu_bf16(x: Tensor) -> bool:
    cast = x.dtype == torch.float32 and torch.is_autocast_enabled("cpu")
    return x.is_cpu and (torch.get_autocast_dtype("cpu") if cast else x.dtype) == torch.bfloat16


def _suits(x: Tensor, work: int) -> bool:
    plain = x.is_cpu and x.dtype == torch.float32
    return USE_ONEDNN and plain and work >= _MIN_WORK and not torch.is_autocast_enabled("cpu")


def _linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return (_onednn if x.dtype == torch.float32 else nn.functional.linear)(x, weight, bias)


def _onednn(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


def _summed_outer(a: Tensor, b: Tensor) -> Tensor:
    # The first operand is copied to be transposed, so it should be the smaller.
    return _linear(a.T, b.T) if a.size(1) <= b.size(1) else _linear(b.T, a.T).T


def _padded(x: Tensor) -> Tensor:
    """oneDNN compiles a kernel for each shape. So rows of zeros leave 8 sizes for each doubling."""
    step = 1 << max(len(x).bit_length() - 4, 0)
    extra = -len(x) % (max(step, _BF16_ROWS) if x.dtype == torch.bfloat16 else step)
    return torch.cat([x, x.new_zeros(extra, x.size(1))]) if extra else x


class _Projection(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        padded = _padded(x)
        ctx.save_for_backward(padded, weight)
        # Cut in place: autograd forbids changing a view that a custom function made.
        return _linear(padded, weight, bias).resize_(len(x), len(weight))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        x, weight = ctx.saved_tensors
        padded = _padded(gradient)
        bias = gradient.sum(0) if ctx.needs_input_grad[2] else None
        return _linear(padded, weight.T)[: len(gradient)], _summed_outer(padded, x), bias


def _has_avx512_and(word: str) -> bool:
    """Whether the CPU has AVX-512, and that word in its description."""
    try:
        return torch.backends.cpu.get_cpu_capability() == "AVX512" and word in _CPU.read_text()
    except (AttributeError, OSError):
        return False


USE_ONEDNN = _has_avx512_and("AuthenticAMD") and onednn_works()
HAS_BF16 = _has_avx512_and("avx512_bf16")
