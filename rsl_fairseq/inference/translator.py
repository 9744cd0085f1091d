"""The Python interface to a model folder."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from rsl_fairseq.errors import UserError
from rsl_fairseq.inference.hardware import Hardware
from rsl_fairseq.inference.model_folder import DecodingSettings
from rsl_fairseq.text.readers.lines import tidy


class Translation(NamedTuple):
    """One hypothesis for a line, as raw text."""

    text: str
    score: float  # log-probability in nats, over the length to the power of the length penalty


class Translator:
    """Translates raw text with a model folder, such as `RUN/best`. Threads can share one.

    `device` is a torch device; by default a GPU if there is one. A bad folder raises `UserError`.
    """

    def __init__(self, model_dir: str | PathLike[str], device: str | None = None) -> None:
        self._settings = DecodingSettings.load(Path(model_dir))
        from rsl_fairseq.inference.text_search import TextSearch

        hardware = Hardware(device) if device else Hardware.best()
        self._search = TextSearch(Path(model_dir), self._settings, hardware)

    def translate(self, lines: Iterable[str]) -> list[str]:
        """Return one translation for each line, in order. A blank line stays blank."""
        return [row[0].text for row in self.nbest(lines, 1)]

    def nbest(self, lines: Iterable[str], count: int) -> list[list[Translation]]:
        """Return up to `count` translations of each line, best first, with their scores.

        A blank line has only one, and so has a line that is long enough to be translated in parts.
        """
        if isinstance(lines, str):
            raise TypeError("Give a list of lines, not one string.")
        if count < 1:
            raise UserError(f"The number of translations must be at least 1, not {count}.")
        beam, penalty = max(count, self._settings.beam), self._settings.length_penalty
        return [
            [Translation(each.text, each.score(penalty)) for each in row[:count]]
            for row in self._search.ranked(list(map(tidy, lines)), beam=beam)
        ]
