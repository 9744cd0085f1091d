"""The random changes that the task makes to a source, anew in each epoch.

Loader workers get these by pickle, so they hold plain values, and no part of fairseq's config.
"""

from dataclasses import dataclass
from random import Random

import torch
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
class MarkBackTranslation:
    """Sets a back-translated source apart from real ones: by noise, by a tag, or by both."""

    editor: WordEditor
    blank: int | None  # the id that noise puts in a word's place; None for no noise
    tag: int | None  # the id to start with

    def __call__(self, line: Tensor, draws: Random) -> Tensor:
        if self.blank is not None:
            blank = [self.blank]
            line = self.editor.edit(line, lambda words: noise_words(words, blank, draws))
        return line if self.tag is None else torch.cat([line.new_tensor([self.tag]), line])
