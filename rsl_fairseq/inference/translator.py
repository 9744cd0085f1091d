"""The Python interface to a model folder."""

from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from rsl_fairseq.errors import UserError
from rsl_fairseq.inference.hardware import Hardware
from rsl_fairseq.inference.model_folder import DecodingSettings
from rsl_fairseq.text.readers.lines import tidy


class Translation(NamedTuple):
    text: str
    score: float  # log-probability in nats, over the length to the power of the length penalty


class Translator:
    """Raw text to raw text with a model folder, such as `RUN/best`.

    `device` is a torch device; by default a GPU if there is one. A bad folder raises `UserError`.
    """

    def __init__(self, model_dir: str | PathLike[str], device: str | None = None) -> None:
        self._settings = DecodingSettings.load(Path(model_dir))
        from rsl_fairseq.inference.text_search import TextSearch

        hardware = Hardware(device) if device else Hardware.best()
        self._search = TextSearch(Path(model_dir), self._settings, hardware)

    def translate(self, lines: Iterable[str]) -> list[str]:
        """One translation for each line, in order. A blank line stays blank."""
        return [row[0].text for row in self.nbest(lines, 1)]

    def nbest(self, lines: Iterable[str], count: int) -> list[list[Translation]]:
        """Up to `count` for each line, best first. A blank or over-long line has one."""
        if isinstance(lines, str):
            raise TypeError("Give a list of lines, not one string.")
        if count < 1:
            raise UserError(f"The number of translations must be at least 1, not {count}.")
        self._search.settings = replace(self._settings, beam=max(count, self._settings.beam))
        penalty = self._settings.length_penalty
        return [
            [Translation(each.text, each.score(penalty)) for each in row[:count]]
            for row in self._search.ranked(list(map(tidy, lines)))
        ]
