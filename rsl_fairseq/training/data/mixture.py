"""The parts of the training data, real and synthetic, as one dataset."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from random import Random
from typing import Any

import numpy as np
import torch
from fairseq.data import FairseqDataset

from rsl_fairseq.training.data.collater import Row, collate
from rsl_fairseq.training.data.edit_plan import (
    MAX_EDITED_LENGTH,
    NO_PAIR,
    EditedRows,
    EditShares,
    plan_edits,
)
from rsl_fairseq.training.data.joining import join_rows
from rsl_fairseq.training.data.paraphrases import Paraphraser
from rsl_fairseq.training.data.parts import Pairs, PseudoPairs
from rsl_fairseq.training.data.spans import SpanMarker


class Mixture(FairseqDataset):
    """The training set: in each epoch, some pairs of each part, of which some are edited.

    The ids of pairs run on through the parts. A row's index is its pair's id, unless the row is
    edited: those have the indices from `len(self)` on, which `ordered_indices` gives out. All draws
    depend on (seed, epoch) alone, so a resumed run and every rank see the same data.
    """

    def __init__(
        self,
        parts: Sequence[Pairs],
        seed: int,
        pad: int,
        left_pad_source: bool,
        edit_shares: EditShares,
        paraphraser: Paraphraser | None,
        span_marker: SpanMarker | None,
    ) -> None:
        self.parts, self.seed, self.pad, self.left_pad_source = parts, seed, pad, left_pad_source
        self.edit_shares, self.paraphraser, self.span_marker = edit_shares, paraphraser, span_marker
        self.starts = list(accumulate(map(len, parts), initial=0))
        # The task sets these two before batching.
        self.batches_per_update = 1
        self.max_positions: Any = None
        self.epoch = 0
        self.set_epoch(1)

    @property
    def can_reuse_epoch_itr_across_epochs(self) -> bool:
        return False

    def set_epoch(self, epoch: int) -> None:
        """Draw the teacher of each pseudo-labelled source for that epoch."""
        if epoch != self.epoch:
            self.epoch = epoch
            draws = np.random.default_rng([self.seed, epoch, 0])
            sizes = [np.stack([x.sources.sizes[: len(x)], x.draw(draws)], 1) for x in self.parts]
            self.row_sizes = np.concatenate(sizes)  # [indices, 2]: of the source and the target

    def __getstate__(self) -> dict[str, Any]:
        """Leave the sizes out of what each loader worker is sent, since only batching uses them."""
        return {name: value for name, value in vars(self).items() if name != "row_sizes"}

    def __len__(self) -> int:
        return self.starts[-1]

    def __getitem__(self, index: int) -> Row:
        index = int(index)
        ids, spans, names = [index], 0, 0
        if (place := index - len(self)) >= 0:
            ids = [each for each in self.edited.pairs[place].tolist() if each != NO_PAIR]
            spans, names = int(self.edited.spans[place]), int(self.edited.names[place])
        number = bisect_right(self.starts, ids[0]) - 1
        part, start = self.parts[number], self.starts[number]
        rows = [_stored_row(part, each, each - start) for each in ids]
        if self.paraphraser or part.edit_source or spans or names:
            draws = Random(f"{self.seed} {self.epoch} {index}")
            if self.paraphraser:
                rows = [self.paraphraser(row, part, row.id - start, draws) for row in rows]
        row = join_rows(rows)
        if part.edit_source:
            row = row._replace(source=part.edit_source(row.source, draws))
        if self.span_marker and (spans or names):
            row = self.span_marker(row, spans, names, draws)
        if part.tag is not None:
            row = _tagged(row, part.tag)
        return row

    def collater(self, samples: list[Row]) -> dict[str, Any]:
        return collate(samples, self.pad, self.left_pad_source)

    def ordered_indices(self) -> np.ndarray:
        """Draw this epoch's rows, and return their indices, sorted by length."""
        draws = np.random.default_rng([self.seed, self.epoch, 1])
        by_part = self._draw_pairs(draws)
        if self.edit_shares != EditShares():
            self._draw_edits(by_part)
        indices = np.concatenate(by_part)
        draws.shuffle(indices)
        # A batch's budget is spent on its longer side, so rows of equal cost belong together.
        source, target = self.row_sizes[indices].T
        return indices[np.lexsort((source - target, np.maximum(source, target)))]

    def _draw_pairs(self, draws: np.random.Generator) -> list[np.ndarray]:
        """For each part, the ids of its pairs, as often as its weights and its share say."""
        by_part = []
        for part, start in zip(self.parts, self.starts, strict=False):
            ids = start + part.weighted_lines(draws)
            by_part.append(ids[self._has_text(ids)] if part.is_synthetic else ids)
        others = sum(
            len(ids) for x, ids in zip(self.parts, by_part, strict=True) if x.share is None
        )
        for number, (part, ids) in enumerate(zip(self.parts, by_part, strict=True)):
            if part.share is not None and others and len(ids):
                repeats, extra = divmod(round(part.share * others), len(ids))
                by_part[number] = np.concatenate(
                    [np.tile(ids, repeats), draws.choice(ids, extra, replace=False)]
                )
        return by_part

    def _draw_edits(self, by_part: list[np.ndarray]) -> None:
        """Replace some of the ids by the indices of edited rows, and note what those rows are."""
        draws = np.random.default_rng([self.seed, self.epoch, 2])
        limits = np.minimum(self.max_positions or MAX_EDITED_LENGTH, [MAX_EDITED_LENGTH] * 2)
        edited, sizes = [], [self.row_sizes[: len(self)]]
        for part, start, ids in zip(self.parts, self.starts, by_part, strict=False):
            editable = np.flatnonzero(self._has_text(ids) & ~part.has_peer_score(ids - start))
            pair_sizes = self.row_sizes[ids[editable]]
            tag_size = np.array([0 if part.tag is None else 1, 0], np.int32)
            places, rows, row_sizes = plan_edits(
                ids[editable], pair_sizes, limits - tag_size, self.edit_shares, draws
            )
            ids[editable[places]] = sum(map(len, sizes)) + np.arange(len(places))
            edited.append(rows)
            sizes.append(row_sizes + tag_size)
        self.edited = EditedRows(*map(np.concatenate, zip(*edited, strict=True)))
        self.row_sizes = np.concatenate(sizes)

    def _has_text(self, ids: np.ndarray) -> np.ndarray:
        return self.row_sizes[ids].min(1) > 1

    def num_tokens(self, index: int) -> int:
        return max(self.size(index))

    def num_tokens_vec(self, indices: np.ndarray) -> np.ndarray:
        return self.row_sizes[indices].max(1)

    def size(self, index: int) -> tuple[int, int]:
        return tuple(self.row_sizes[index])

    @property
    def sizes(self) -> np.ndarray:
        return self.row_sizes.max(1)

    def filter_indices_by_size(
        self, indices: np.ndarray, max_sizes: Any
    ) -> tuple[np.ndarray, list[int]]:
        """Split `indices` into those whose rows are within `max_sizes`, and the others."""
        fits = (self.row_sizes[indices] <= max_sizes).all(1)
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


def _stored_row(part: Pairs, pair_id: int, line: int) -> Row:
    target, peer_score = part.target(line)
    return Row(pair_id, part.sources[line], target, isinstance(part, PseudoPairs), peer_score)


def _tagged(row: Row, tag: int) -> Row:
    start = row.source.new_tensor([tag])
    paraphrases = (None if x is None else torch.cat([start, x]) for x in row.paraphrases)
    return row._replace(source=torch.cat([start, row.source]), paraphrases=tuple(paraphrases))
