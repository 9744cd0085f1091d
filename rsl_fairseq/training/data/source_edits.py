"""The random changes that the task makes to a source, anew in each epoch.

Loader workers get these by pickle, so they hold plain values, and no part of fairseq's config.
"""

from dataclasses import dataclass
from random import Random

from torch import Tensor

from rsl_fairseq.text.language.noise import drop_words, noise_words, swap_words
from rsl_fairseq.training.data.words import WordEditor


@dataclass(frozen=True)
class SwapWords:
    """Exchanges two neighbouring words."""

    editor: WordEditor

    def __call__(self, line: Tensor, draws: Random) -> Tensor:
        return self.editor.edit(line, lambda words: swap_words(words, draws))


@dataclass(frozen=True)
class DropWords:
    """Leaves each word out with the probability `rate`."""

    editor: WordEditor
    rate: float

    def __call__(self, line: Tensor, draws: Random) -> Tensor:
        return self.editor.edit(line, lambda words: drop_words(words, self.rate, draws))


@dataclass(frozen=True)
class NoiseWords:
    """Drops, blanks and moves words, to set a back-translated source apart from real ones."""

    editor: WordEditor
    blank: int  # the id that takes a blanked word's place

    def __call__(self, line: Tensor, draws: Random) -> Tensor:
        return self.editor.edit(line, lambda words: noise_words(words, [self.blank], draws))
