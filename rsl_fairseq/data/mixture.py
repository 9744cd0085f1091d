"""Real pairs and the teachers' translations, as one dataset."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from fairseq.data import FairseqDataset

from rsl_fairseq.data.collater import Row, collate


@dataclass(frozen=True)
class Pseudo:
    """M sources, each stored once, and every teacher's translation of each."""

    sources: Any  # a fairseq indexed dataset, as each teacher's translations are
    translations: Sequence[Any]
    own: int | None = None  # the teacher whose rows take the reverse-KL term
    peer_scores: np.ndarray | None = None  # [M] float64: m(y) of that teacher's translations


class Mixture(FairseqDataset):
    """An epoch has each pseudo source once, with one teacher drawn for it, among real pairs.

    Ids below N are the real pairs, and N + i is pseudo source i. All draws depend on
    (seed, epoch) alone, so a resumed run and every rank see the same data.
    """

    def __init__(
        self,
        sources: Any,
        targets: Any,
        pseudo: Pseudo | None,
        real_per_pseudo: float,
        seed: int,
        pad: int,
        left_pad_source: bool = False,
    ) -> None:
        self.sources, self.targets, self.pseudo = sources, targets, pseudo
        self.real_per_pseudo, self.seed = real_per_pseudo, seed
        self.pad, self.left_pad_source = pad, left_pad_source
        self.batches_per_update = 1
        self.epoch = 0
        self.source_sizes = sources.sizes
        self.target_sizes = targets.sizes
        if pseudo is not None:
            self.source_sizes = np.concatenate([sources.sizes, pseudo.sources.sizes])
            self.target_sizes = np.resize(targets.sizes, len(self.source_sizes))
        self.set_epoch(1)

    @property
    def can_reuse_epoch_itr_across_epochs(self) -> bool:
        return False

    def set_epoch(self, epoch: int) -> None:
        if epoch == self.epoch:
            return
        self.epoch = epoch
        if self.pseudo is not None:
            draws = np.random.default_rng([self.seed, epoch, 0])
            count = len(self.pseudo.translations)
            self.teachers = draws.integers(count, size=len(self.pseudo.sources), dtype=np.uint8)
            sizes = self.target_sizes[len(self.sources) :]
            for teacher, translations in enumerate(self.pseudo.translations):
                np.copyto(sizes, translations.sizes, where=self.teachers == teacher)

    def __len__(self) -> int:
        return len(self.source_sizes)

    def __getitem__(self, index: int) -> Row:
        index = int(index)
        line = index - len(self.sources)
        if self.pseudo is None or line < 0:
            return Row(index, self.sources[index], self.targets[index])
        teacher = self.teachers[line]
        peer_score = None
        if teacher == self.pseudo.own and self.pseudo.peer_scores is not None:
            peer_score = float(self.pseudo.peer_scores[line])
        target = self.pseudo.translations[teacher][line]
        return Row(index, self.pseudo.sources[line], target, pseudo=True, peer_score=peer_score)

    def collater(self, samples: list[Row]) -> dict[str, Any]:
        return collate(samples, self.pad, self.left_pad_source)

    def ordered_indices(self) -> np.ndarray:
        draws = np.random.default_rng([self.seed, self.epoch, 1])
        real = len(self.sources)
        indices = np.arange(len(self))
        if self.pseudo is not None:
            repeats, extra = divmod(round(self.real_per_pseudo * len(self.pseudo.sources)), real)
            some = draws.choice(real, extra, replace=False)
            indices = np.concatenate([np.tile(indices[:real], repeats), some, indices[real:]])
        draws.shuffle(indices)
        # A batch's budget is spent on its longer side, so rows of equal cost belong together.
        source, target = self.source_sizes[indices], self.target_sizes[indices]
        return indices[np.lexsort((source - target, np.maximum(source, target)))]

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
        source_limit, target_limit = np.broadcast_to(max_sizes, 2)
        fits = self.source_sizes[indices] <= source_limit
        fits &= self.target_sizes[indices] <= target_limit
        return indices[fits], indices[~fits].tolist()

    def batch_by_size(self, indices: np.ndarray, **limits: Any) -> list[np.ndarray]:
        """Make an epoch a whole number of updates, so that ranks and `--update-freq` are alike.

        fairseq would fill a gap with a dummy batch, and then forget the token count of the real
        batches in that rank's update, which inflates the gradient.
        """
        batches = list(super().batch_by_size(indices, **limits))
        while len(batches) % self.batches_per_update and len(batches) < len(indices):
            largest = max(range(len(batches)), key=lambda index: len(batches[index]))
            batches[largest : largest + 1] = np.array_split(batches[largest], 2)
        return batches
