"""The Python interface to a model folder."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from rsl_fairseq.errors import UserError
from rsl_fairseq.inference.hardware import Hardware
from rsl_fairseq.inference.long_lines import rows_by_line, split_sentences
from rsl_fairseq.inference.model_folder import DecodingSettings
from rsl_fairseq.text.language.forms import tidy

WIDEST_BEAM = 100


class Translation(NamedTuple):
    """One hypothesis for a line, as raw text."""

    text: str
    score: float  # log-probability in nats, over the length to the power of the length penalty


class Translator:
    """Translates raw text with a model folder, such as `RUN/best`. Threads can share one.

    `device` is a torch device; by default a GPU if there is one. `beam` replaces the folder's beam
    size. With `split_sentences`, a line is translated sentence by sentence. URLs, e-mail
    addresses, tags and placeholders come through unchanged. A bad folder raises `UserError`.
    """

    def __init__(
        self,
        model_dir: str | PathLike[str],
        device: str | None = None,
        *,
        beam: int | None = None,
        split_sentences: bool = False,
    ) -> None:
        if beam is not None and not 1 <= beam <= WIDEST_BEAM:
            raise UserError(f"The beam size must be from 1 to {WIDEST_BEAM}, not {beam}.")
        self._settings = DecodingSettings.load(Path(model_dir))
        from rsl_fairseq.inference.text_search import TextSearch

        hardware = Hardware(device) if device else Hardware.best()
        self._search = TextSearch(Path(model_dir), self._settings, hardware)
        self._beam, self._by_sentence = beam or self._settings.beam, split_sentences
        self._language = self._search.text.settings.source

    def translate(self, lines: Iterable[str]) -> list[str]:
        """Return one translation for each line, in order. A blank line stays blank."""
        return [row[0].text for row in self.nbest(lines, 1)]

    def nbest(self, lines: Iterable[str], count: int) -> list[list[Translation]]:
        """Return up to `count` translations of each line, best first, with their scores.

        A blank line has only one, and so has a line that is translated in parts or sentences.
        """
        if isinstance(lines, str):
            raise TypeError("Give a list of lines, not one string.")
        if count < 1:
            raise UserError(f"The number of translations must be at least 1, not {count}.")
        paragraphs = [
            split_sentences(line, self._language) if self._by_sentence else [line]
            for line in map(tidy, lines)
        ]
        sources = [sentence for paragraph in paragraphs for sentence in paragraph]
        found = self._search.ranked(sources, beam=max(count, self._beam))
        return [
            [Translation(x.text, x.score(self._settings.length_penalty)) for x in row[:count]]
            for row in rows_by_line(paragraphs, found)
        ]
