"""Finding and changing the words of a line that is already subword ids."""

import unicodedata
from collections.abc import Callable, Sequence
from itertools import chain
from typing import NamedTuple

import torch
from torch import Tensor

Words = list[list[int]]


class Word(NamedTuple):
    """A word without the punctuation around it: the subwords `start:stop` of its line."""

    text: str  # in lower case
    start: int
    stop: int


class WordEditor:
    """Edits lines of subword ids word by word.

    It finds words by SentencePiece's mark, if the dictionary is of that kind, or else by BPE's.
    """

    def __init__(self, symbols: Sequence[str]) -> None:
        self._ids = {symbol: index for index, symbol in enumerate(symbols)}
        self._opens_word = [symbol.startswith("▁") for symbol in symbols]
        self._joins_next = [symbol.endswith("@@") for symbol in symbols]
        self._sentencepiece = sum(self._opens_word) > sum(self._joins_next)
        self._texts = [symbol.removeprefix("▁").removesuffix("@@").lower() for symbol in symbols]
        self._has_letter = [
            any(unicodedata.category(char)[0] in "LMN" for char in text) for text in self._texts
        ]

    def edit(self, line: Tensor, change: Callable[[Words], Words]) -> Tensor:
        """Return `line` with `change` applied to its list of words. Its EOS stays last."""
        *ids, eos = line.tolist()
        return torch.tensor([*chain(*change(self._split(ids))), eos])

    def find(self, line: Tensor) -> list[Word]:
        """Return those words of `line` that have a letter or a digit."""
        found, offset = [], 0
        for ids in self._split(line.tolist()[:-1]):
            if letters := [at for at, token in enumerate(ids) if self._has_letter[token]]:
                start, stop = letters[0], letters[-1] + 1
                if start == 1 and not self._texts[ids[0]]:  # SentencePiece's mark stands alone.
                    start = 0
                text = "".join(self._texts[token] for token in ids[start:stop])
                found.append(Word(text, offset + start, offset + stop))
            offset += len(ids)
        return found

    def pieces(self, line: Tensor) -> list[str]:
        """Return the text of each subword of `line` but its EOS, in lower case."""
        return [self._texts[token] for token in line.tolist()[:-1]]

    def spell(self, word: str) -> list[int] | None:
        """Return the ids of the longest subwords that spell a word, or None if there are none."""
        rest, ids = f"▁{word}" if self._sentencepiece else word, list[int]()
        while rest:
            for size in range(len(rest), 0, -1):
                mark = "@@" if size < len(rest) and not self._sentencepiece else ""
                if (symbols := [rest[:size] + mark])[0] in self._ids:
                    break
            else:  # SentencePiece spells a character that it lacks in bytes.
                symbols = [f"<0x{byte:02X}>" for byte in rest[0].encode()]
                if symbols[0] not in self._ids:
                    return None
            ids += (self._ids[symbol] for symbol in symbols)
            rest = rest[size:]
        return ids

    def _split(self, ids: list[int]) -> Words:
        words: Words = []
        for token in ids:
            if words and self._continues(words[-1][-1], token):
                words[-1].append(token)
            else:
                words.append([token])
        return words

    def _continues(self, previous: int, token: int) -> bool:
        return not self._opens_word[token] if self._sentencepiece else self._joins_next[previous]
