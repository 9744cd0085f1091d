"""The kinds of pairs in the training mixture. Lines are fairseq's indexed datasets."""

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
    """Real pairs, or back-translated ones. A pair with an empty side is never used."""

    sources: Any
    targets: Any
    paraphrases: Any = None  # mu lines for each source, of which rejected ones are empty
    edit_source: Edit | None = None

    def __len__(self) -> int:
        return len(self.sources)

    def draw(self, draws: np.random.Generator) -> np.ndarray:
        """Begin an epoch, and return the sizes of its targets."""
        return self.targets.sizes

    def target(self, line: int) -> tuple[Tensor, float | None]:
        """Return a line's target, and its peer score m(y) if it takes the reverse-KL term."""
        return self.targets[line], None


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
