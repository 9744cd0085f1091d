"""Keep a GPU's work off Triton.

Upstream fault: torch 2.13 sends a batched matrix product whose inner dimension is 1 to a Triton
kernel. Triton needs a C compiler on the node, and does not support the V100.
"""

import torch
from torch import Tensor


def matmul(a: Tensor, b: Tensor) -> Tensor:
    """Return `a @ b`. With an inner dimension of 1, that is an elementwise product."""
    return a * b if a.size(-1) == 1 else a @ b


def disable_triton() -> None:
    """Turn off torch's Triton kernels, for the products that autograd and attention form inside."""
    if hasattr(torch.backends, "python_native"):  # An older torch has no such kernels.
        torch.backends.python_native.triton.enabled = False  # type: ignore[attr-defined]
