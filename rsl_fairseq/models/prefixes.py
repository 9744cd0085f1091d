"""The distinct prefixes of several targets of one source, so that a decoder reads each once."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor


class Prefixes(NamedTuple):
    """At most N distinct prefixes for each of B sources, among R targets of at most T tokens.

    Only a layer that mixes positions needs whole targets. All others work on [B, N, D].
    """

    paths: Tensor  # [R, T]: the prefix before each token, as an index into B * N
    places: Tensor  # [B, N]: a token that each prefix comes before, as an index into R * T

    @classmethod
    def of(cls, paths: Sequence[Sequence[Sequence[int]]], device: torch.device) -> "Prefixes":
        """Return those of a batch, from what `number_prefixes` gives for each source."""
        size = 1 + max(max(path) for row in paths for path in row)
        rows = [(source * size, path) for source, row in enumerate(paths) for path in row]
        flat = np.zeros((len(rows), max(len(path) for _, path in rows)), np.int64)
        for row, (start, path) in zip(flat, rows, strict=True):
            row[: len(path)] = path
            row += start
        numbers, first = np.unique(flat, return_index=True)
        places = np.zeros((len(paths), size), np.int64)
        places.flat[numbers] = first
        return cls(torch.from_numpy(flat).to(device), torch.from_numpy(places).to(device))

    @property
    def positions(self) -> Tensor:
        """Each prefix's length [B, N]."""
        return self.places % self.paths.size(1)

    def distinct(self, x: Tensor) -> Tensor:
        """Return each prefix's value, from those of whole targets: [R, T, ...] -> [B, N, ...]."""
        return _rows(x, self.places)

    def along_targets(self, layer: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
        """Apply a causal layer, which takes whole targets [R, T, D], to prefixes [B, N, D]."""
        return self.distinct(layer(_rows(x, self.paths)))


def number_prefixes(targets: Sequence[Sequence[int]]) -> list[list[int]]:
    """Return the number of the prefix before each token. Equal prefixes share one, from 0 on."""
    numbers: dict[tuple[int, int], int] = {}
    paths = [[0] for _ in targets]
    for target, path in zip(targets, paths, strict=True):
        for token in target[:-1]:
            path.append(numbers.setdefault((path[-1], token), len(numbers) + 1))
    return paths


def _rows(x: Tensor, index: Tensor) -> Tensor:
    return x.flatten(0, 1).index_select(0, index.flatten()).unflatten(0, index.shape)
