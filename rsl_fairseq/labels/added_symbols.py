"""The language codes and characters that tuning gives a Hugging Face model.

Tokenizers differ too much to be extended in one way. So they stay as they are, and their ids are
corrected afterwards: an unknown-token id by the characters that it stands for, and the id of a
stand-in language by the new code's.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from rsl_fairseq.storage import read_json, write_json

FILE = "added_symbols.json"


class AddedSymbols:
    """The ids of the new symbols of one model. A character has length 1, and a code is longer."""

    def __init__(self, name: str, model: Any, tokenizer: Any) -> None:
        self._model, self._tokenizer, stored = model, tokenizer, Path(name, FILE)
        self.ids: dict[str, int] = read_json(stored)["ids"] if stored.is_file() else {}
        self.stand_ins: dict[int, int] = {}  # for the id of a known code, that of a new one

    def add(self, symbols: Sequence[str], like: Sequence[int]) -> None:
        """Give each symbol an embedding near the mean of those of the ids `like`."""
        if not symbols:
            return
        size = len(self._model.get_input_embeddings().weight)
        self._model.resize_token_embeddings(size + len(symbols), mean_resizing=False)
        layers = {self._model.get_input_embeddings(), self._model.get_output_embeddings()}
        draws = torch.Generator().manual_seed(size)
        noise = torch.randn(len(symbols), self._model.config.d_model, generator=draws)
        for table in (layer.weight.data for layer in layers):
            table[size:] = table[list(like)].mean(0) + noise.to(table) * table[:size].std() / 10
        self.ids |= {symbol: size + at for at, symbol in enumerate(symbols)}

    def save(self, folder: Path) -> None:
        """Write the ids beside the model's own files."""
        write_json(folder / FILE, {"ids": self.ids})

    def corrected(self, text: str, ids: list[int]) -> list[int]:
        """Return the tokenizer's `ids` of a text, with those of new symbols put in."""
        ids, unknown = (
            [self.stand_ins.get(each, each) for each in ids],
            self._tokenizer.unk_token_id,
        )
        if unknown not in ids:
            return ids
        # A tokenizer gives one id for a whole run of unknown characters.
        runs = "".join(char if char in self.ids else " " for char in text).split()
        if len(runs) != ids.count(unknown):
            return ids
        spelled = ([self.ids[char] for char in run] for run in runs)
        return [x for each in ids for x in (next(spelled) if each == unknown else [each])]

    def decode(self, ids: Sequence[int]) -> str:
        """Return the text of a model's output."""
        symbols: Mapping[int, str] = {y: x for x, y in self.ids.items()}
        ids = [each for each in ids if len(symbols.get(each, "")) < 2]
        if not symbols.keys() & ids:
            return str(self._tokenizer.decode(ids, skip_special_tokens=True))
        special, piece = set(self._tokenizer.all_special_ids), self._tokenizer.convert_ids_to_tokens
        text = "".join(symbols.get(each) or piece(each) for each in ids if each not in special)
        return re.sub(r"^__\w+?__", "", text).replace("▁", " ")  # M2M's code is not special.
