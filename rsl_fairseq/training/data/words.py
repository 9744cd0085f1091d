"""Changing the words of a line that is already subword ids."""

from collections.abc import Callable, Sequence
from itertools import chain

import torch
from torch import Tensor

Words = list[list[int]]


class WordEditor:
    """Edits lines of subword ids word by word.

    It finds words by SentencePiece's mark, if the dictionary is of that kind, or else by BPE's.
    """

    def __init__(self, symbols: Sequence[str]) -> None:
        self._opens_word = [symbol.startswith("▁") for symbol in symbols]
        self._joins_next = [symbol.endswith("@@") for symbol in symbols]
        self._sentencepiece = sum(self._opens_word) > sum(self._joins_next)

    def edit(self, line: Tensor, change: Callable[[Words], Words]) -> Tensor:
        """Return `line` with `change` applied to its list of words. Its EOS stays last."""
        *ids, eos = line.tolist()
        words: Words = []
        for token in ids:
            if words and self._continues(words[-1][-1], token):
                words[-1].append(token)
            else:
                words.append([token])
        return torch.tensor([*chain(*change(words)), eos])

    def _continues(self, previous: int, token: int) -> bool:
        return not self._opens_word[token] if self._sentencepiece else self._joins_next[previous]
