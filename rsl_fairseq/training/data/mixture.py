"""Real pairs and synthetic ones, as one dataset."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate
from random import Random
from typing import Any

import numpy as np
from fairseq.data import FairseqDataset

from rsl_fairseq.training.data.collater import Row, collate
from rsl_fairseq.training.data.paraphrases import Paraphraser
from rsl_fairseq.training.data.parts import Pairs, PseudoPairs


class Mixture(FairseqDataset):
    """The training set: an epoch has each synthetic pair once, among real pairs.

    `parts[0]` holds the real pairs, and ids run on through the others. All draws depend on (seed,
    epoch) alone, so a resumed run and every rank see the same data.
    """

    def __init__(
        self,
        parts: Sequence[Pairs],
        real_per_pseudo: float | None,
        paraphraser: Paraphraser | None,
        seed: int,
        pad: int,
        left_pad_source: bool = False,
        corpus_weights: Sequence[tuple[int, float]] = (),
    ) -> None:
        self.corpus_weights = corpus_weights or [(len(parts[0]), 1)]  # real pairs, and how often
        self.parts, self.real_per_pseudo, self.paraphraser = parts, real_per_pseudo, paraphraser
        self.seed, self.pad, self.left_pad_source = seed, pad, left_pad_source
        self.starts = list(accumulate(map(len, parts), initial=0))
        self.batches_per_update = 1
        self.epoch = 0
        self.set_epoch(1)

    @property
    def can_reuse_epoch_itr_across_epochs(self) -> bool:
        return False

    def set_epoch(self, epoch: int) -> None:
        """Draw the teacher of each pseudo-labelled source for that epoch."""
        if epoch != self.epoch:
            self.epoch = epoch
            self.target_sizes = self._draw()

    @cached_property
    def source_sizes(self) -> np.ndarray:
        return np.concatenate([part.sources.sizes[: len(part)] for part in self.parts])

    @cached_property
    def target_sizes(self) -> np.ndarray:
        return self._draw()

    def _draw(self) -> np.ndarray:
        draws = np.random.default_rng([self.seed, self.epoch, 0])
        return np.concatenate([part.draw(draws) for part in self.parts])

    def __getstate__(self) -> dict[str, Any]:
        """Leave the sizes out of what each loader worker is sent, since only batching uses them."""
        return {name: x for name, x in vars(self).items() if not name.endswith("_sizes")}

    def __len__(self) -> int:
        return self.starts[-1]

    def __getitem__(self, index: int) -> Row:
        index = int(index)
        number = bisect_right(self.starts, index) - 1
        part, line = self.parts[number], index - self.starts[number]
        target, peer_score = part.target(line)
        row = Row(index, part.sources[line], target, isinstance(part, PseudoPairs), peer_score)
        if part.edit_source or self.paraphraser:
            draws = Random(f"{self.seed} {self.epoch} {index}")
            if self.paraphraser:
                row = self.paraphraser(row, part, line, draws)
            if part.edit_source and peer_score is None:
                row = row._replace(source=part.edit_source(row.source, draws))
        return row

    def collater(self, samples: list[Row]) -> dict[str, Any]:
        return collate(samples, self.pad, self.left_pad_source)

    def ordered_indices(self) -> np.ndarray:
        """Return the ids of this epoch's pairs, sorted by length, with real ones by the ratio."""
        draws, real = np.random.default_rng([self.seed, self.epoch, 1]), self.starts[1]
        usable = np.minimum(self.source_sizes[real:], self.target_sizes[real:]) > 1
        wanted = len(pairs := self._real_pairs(draws))
        if self.real_per_pseudo is not None and usable.any():
            wanted = round(self.real_per_pseudo * int(usable.sum()))
        repeats, extra = divmod(wanted, len(pairs))
        indices = np.concatenate(
            [
                np.tile(pairs, repeats),
                draws.choice(pairs, extra, replace=False),
                np.flatnonzero(usable) + real,
            ]
        )
        draws.shuffle(indices)
        # A batch's budget is spent on its longer side, so rows of equal cost belong together.
        source, target = self.source_sizes[indices], self.target_sizes[indices]
        return indices[np.lexsort((source - target, np.maximum(source, target)))]

    def _real_pairs(self, draws: np.random.Generator) -> np.ndarray:
        """The id of each real pair, as often as its weight says. A fraction is drawn."""
        ids, start = [], 0
        for size, weight in self.corpus_weights:
            repeats, extra = divmod(math.ceil(size * weight), size or 1)
            ids += [np.arange(start, start + size)] * repeats
            ids += [start + draws.choice(size, extra, replace=False)] if extra else []
            start += size
        return np.concatenate(ids)

    def num_tokens(self, index: int) -> int:
        return max(self.size(index))

    def num_tokens_vec(self, indices: np.ndarray) -> np.ndarray:
        return np.maximum(self.source_sizes[indices], self.target_sizes[indices])

    def size(self, index: int) -> tuple[int, int]:
        return self.source_sizes[index], self.target_sizes[index]

    @property
    def sizes(self) -> np.ndarray:
        return np.maximum(self.source_sizes, self.target_sizes)

    def filter_indices_by_size(
        self, indices: np.ndarray, max_sizes: Any
    ) -> tuple[np.ndarray, list[int]]:
        """Split `indices` into those whose pairs are within `max_sizes`, and the others."""
        source_limit, target_limit = np.broadcast_to(max_sizes, 2)
        fits = self.source_sizes[indices] <= source_limit
        fits &= self.target_sizes[indices] <= target_limit
        return indices[fits], indices[~fits].tolist()

    def batch_by_size(self, indices: np.ndarray, **limits: Any) -> list[np.ndarray]:
        """Return batches whose number is a multiple of the ranks times `--update-freq`.

        fairseq would fill a gap with a dummy batch, and then forget the token count of the real
        batches in that rank's update, which inflates the gradient.
        """
        batches = list(super().batch_by_size(indices, **limits))
        while len(batches) % self.batches_per_update and len(batches) < len(indices):
            largest = max(range(len(batches)), key=lambda index: len(batches[index]))
            batches[largest : largest + 1] = np.array_split(batches[largest], 2)
        return batches
