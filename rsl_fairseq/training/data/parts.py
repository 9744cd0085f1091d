"""The parts of the training mixture. Lines are fairseq's indexed datasets."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

import numpy as np
from torch import Tensor

from rsl_fairseq.training.data.mapped_array import MappedArray

Edit = Callable[[Tensor, Random], Tensor]
_LINES_AT_ONCE = 100_000


@dataclass
class Pairs:
    """One part of the mixture, such as the bitext or the back-translations."""

    sources: Any
    targets: Any
    paraphrases: Any = None  # mu lines for each source, of which rejected ones are empty
    edit_source: Edit | None = None
    tag: int | None = None  # the id with which each source starts
    # This part's rows in an epoch, for each row of the parts that have no share.
    share: float | None = None
    # For each corpus in the part, its number of pairs and how often an epoch has each. Else once.
    weights: Sequence[tuple[int, float]] = ()
    is_synthetic: bool = True  # A synthetic pair with an empty side was rejected, and is not used.

    def __len__(self) -> int:
        return len(self.sources)

    def subwords(self) -> int:
        """Return the number of subwords on both sides of its stored pairs."""
        return int(self.sources.sizes.sum() + self.targets.sizes.sum())

    def draw(self, draws: np.random.Generator) -> np.ndarray:
        """Begin an epoch, and return the sizes of its targets."""
        return self.targets.sizes

    def target(self, line: int) -> tuple[Tensor, float | None]:
        """Return a line's target, and its peer score m(y) if it takes the reverse-KL term."""
        return self.targets[line], None

    def has_peer_score(self, lines: np.ndarray) -> np.ndarray:
        """Return which lines take the reverse-KL term. They are scored as stored, so not edited."""
        return np.zeros(len(lines), bool)

    def weighted_lines(self, draws: np.random.Generator) -> np.ndarray:
        """Return each line as often as its corpus's weight says. A fraction is drawn."""
        lines, start = [np.arange(0)], 0
        for size, weight in self.weights or [(len(self), 1)]:
            repeats, extra = divmod(math.ceil(size * weight), size or 1)
            lines += [np.arange(start, start + size)] * repeats
            if extra:
                lines.append(start + draws.choice(size, extra, replace=False))
            start += size
        return np.concatenate(lines)


@dataclass
class PseudoPairs(Pairs):
    """Pseudo-labelled pairs: M sources, and in `targets` each teacher's translations of them.

    An epoch draws one teacher for each source. A translation is never drawn if it is empty, if its
    logit is -inf, or if it is the student's own and its peer score is NaN. A source that is left
    with no translation sits the epoch out.
    """

    limit: int | None = None  # Only so many sources are used.
    own: int | None = None  # the teacher whose rows take the reverse-KL term
    peer_scores: MappedArray | None = None  # [M] float64: m(y) of that teacher's translations
    logits: MappedArray | None = None  # [M, columns]: of drawing each translation
    columns: Sequence[int] = ()  # each teacher's column in `logits`

    def __len__(self) -> int:
        return len(self.sources.sizes[: self.limit])

    def draw(self, draws: np.random.Generator) -> np.ndarray:
        """Draw each source's teacher for an epoch, and return the sizes of those translations."""
        self.teachers = np.empty(len(self), np.uint8)
        drawn = np.empty(len(self), np.int32)
        for start in range(0, len(self), _LINES_AT_ONCE):
            lines = slice(start, min(start + _LINES_AT_ONCE, len(self)))
            sizes = np.stack([teacher.sizes[lines] for teacher in self.targets])
            logits = draws.gumbel(size=sizes.shape)  # The largest is then a draw by softmax.
            if self.logits is not None:
                logits += self.logits[lines][:, self.columns].T
            logits[sizes <= 1] = -np.inf
            if np.isnan(logits).any():
                raise ValueError("--teacher-logits holds NaN. Mark an unselected label with -inf.")
            if self.peer_scores is not None:
                logits[self.own, np.isnan(self.peer_scores[lines])] = -np.inf
            self.teachers[lines] = chosen = logits.argmax(0)
            sizes = np.take_along_axis(sizes, chosen[None], 0)[0]
            drawn[lines] = np.where(logits.max(0) > -np.inf, sizes, 1)  # 1 is EOS alone: empty.
        return drawn

    def target(self, line: int) -> tuple[Tensor, float | None]:
        teacher, score = self.teachers[line], None
        if teacher == self.own:  # With `--peers`, no score is stored.
            score = np.nan if self.peer_scores is None else float(self.peer_scores[line])
        return self.targets[teacher][line], score

    def has_peer_score(self, lines: np.ndarray) -> np.ndarray:
        if self.own is None:
            return super().has_peer_score(lines)
        return self.teachers[lines] == self.own
