"""Where, and in what precision, a trained model runs."""

from dataclasses import dataclass
from typing import Any

from rsl_fairseq.errors import UserError


@dataclass(frozen=True)
class Hardware:
    """A torch device, a precision (`fp32`, `fp16` or `bf16`), and the source tokens in a batch."""

    device: str = "cpu"
    precision: str = "fp32"
    batch_tokens: int = 3000

    @classmethod
    def best(cls, cpu: bool = False) -> "Hardware":
        """Return a GPU if there is one, unless `cpu` is set, and otherwise the CPU."""
        import torch

        return cls("cuda" if torch.cuda.is_available() and not cpu else "cpu")

    def check(self) -> None:
        """Raise a `UserError` if the device is a GPU that torch cannot see."""
        import torch

        if str(self.device).startswith("cuda") and not torch.cuda.is_available():
            raise UserError(
                "A GPU is asked for, but torch sees none. `rsl doctor` tells the cause."
            )

    @property
    def dtype(self) -> Any:
        """The precision as a torch type."""
        import torch

        types = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
        return types[self.precision]
