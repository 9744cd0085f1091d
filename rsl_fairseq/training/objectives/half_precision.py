"""The output layer's gradients in float16, where no loss scale is known yet.

fairseq scales the loss after the forward pass, in which the chunked loss forms its gradients. So
each product here gets its own scale, from a bound on its result. It cannot overflow, however large
the rows' weights are, and small probabilities keep their digits.
"""

import torch
from torch import Tensor

# The sums of magnitudes that the operands are given. Their product is half of float16's largest.
_ERROR_SUM, _FEATURE_SUM = 2.0**8, 2.0**7
_TINY = 1e-20  # for rows and columns of zeros


def scaled_gradients(error: Tensor, features: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    """Return `error @ weight` [N, D] and `features.T @ error` [D, V] in float32.

    `error` [N, V] is the gradient in the logits, in float32, and is overwritten. `features` [N, D]
    and `weight` [V, D] are float16, as the matrix products are.
    """
    row_scales = torch.linalg.vector_norm(error, 1, 1, keepdim=True).clamp_(_TINY) / _ERROR_SUM
    scaled_error = error.div_(row_scales).half()
    weighted = features * row_scales
    column_scales = weighted.abs().sum(0, keepdim=True).clamp_(_TINY) / _FEATURE_SUM
    in_weight = weighted.div_(column_scales).half().T @ scaled_error
    return (scaled_error @ weight) * row_scales, in_weight * column_scales.T
