"""An LSTM layer that runs fused over a sequence, or one step at a time."""

import torch
from torch import Tensor, nn

from rsl_fairseq.compat.cpu_matmul import project


class LSTMLayer(nn.Module):
    """One `nn.LSTM` layer, with a step of its own for the search."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(inputs, width, batch_first=True)
        # Forget gates start open, so that early gradients reach far back.
        with torch.no_grad():
            self.lstm.get_parameter("bias_ih_l0")[width : 2 * width].fill_(1.0)

    def forward(self, x: Tensor) -> Tensor:
        """Return the outputs [B, T, D] for whole sequences [B, T, I], from a zero state."""
        # Autocast would ask oneDNN for a bfloat16 LSTM, which many CPUs do not have. cuDNN's it may
        # run in float16 even where bfloat16 is asked for, and so with no loss scale.
        with torch.autocast(x.device.type, enabled=False):
            return self.lstm(x.to(next(self.parameters()).dtype))[0]

    def step(self, x: Tensor, state: Tensor | None) -> tuple[Tensor, Tensor]:
        """Advance K beams by one input [B, K, I]. Return the output [B, K, D] and the state.

        A state [B, K, 2 * D] holds the last output and the cell. At the first step it is None.
        """
        input_weight, hidden_weight, input_bias, hidden_bias = self.lstm.parameters()
        width = self.lstm.hidden_size
        gates = project(x.flatten(0, 1), input_weight, input_bias + hidden_bias)
        if state is not None:
            hidden, old_cell = state.flatten(0, 1).chunk(2, dim=1)
            gates += project(hidden, hidden_weight)
        # tanh(x) = 2 sigmoid(2x) - 1, so one pass over contiguous memory serves all four gates.
        gates[:, 2 * width : 3 * width].mul_(2)
        admit, keep, candidate, emit = gates.sigmoid_().chunk(4, dim=1)
        cell = admit * candidate.mul(2).sub_(1)
        if state is not None:
            cell.addcmul_(keep, old_cell)
        output = cell.tanh().mul_(emit)
        return output.view(*x.shape[:2], -1), torch.cat([output, cell], 1).view(*x.shape[:2], -1)
