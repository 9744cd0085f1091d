"""Where, and in what precision, a trained model runs."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Hardware:
    device: str = "cpu"
    precision: str = "fp32"
    batch_tokens: int = 3000

    @classmethod
    def best(cls, cpu: bool = False) -> "Hardware":
        """A GPU, if there is one and it is wanted."""
        import torch

        return cls("cuda" if torch.cuda.is_available() and not cpu else "cpu")

    @property
    def dtype(self) -> Any:
        import torch

        types = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
        return types[self.precision]
