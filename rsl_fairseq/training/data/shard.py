"""A run of consecutive lines of a dataset. fairseq-generate ignores its own `--num-shards`."""

import re
from typing import Any

from torch import Tensor

from rsl_fairseq.text.indexed import shard_range


class Shard:
    """Part `index` of `count` nearly equal parts. Its lines are numbered from 0."""

    def __init__(self, lines: Any, index: int, count: int) -> None:
        self.lines = lines
        self.numbers = shard_range(len(lines), index, count)
        self.sizes = lines.sizes[self.numbers.start : self.numbers.stop]

    @classmethod
    def parse(cls, lines: Any, text: str) -> "Shard":
        match = re.fullmatch(r"(\d+)/(\d+)", text)
        if not match or int(match[1]) >= int(match[2]):
            raise ValueError(f"--shard must be I/N with 0 <= I < N, such as 0/8, not {text}.")
        return cls(lines, int(match[1]), int(match[2]))

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, index: int) -> Tensor:
        return self.lines[self.numbers[index]]
