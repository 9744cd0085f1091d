"""The Python interface to a model folder."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from rsl_fairseq.errors import UserError
from rsl_fairseq.inference.hardware import Hardware
from rsl_fairseq.inference.model_folder import DecodingSettings
from rsl_fairseq.text.text_pipeline import TextSettings

WIDEST_BEAM = 100


class Translation(NamedTuple):
    """One hypothesis for a line, as raw text."""

    text: str
    score: float  # log-probability in nats, over the length to the power of the length penalty


class Translator:
    """Translates raw text with a model folder, such as `RUN/best`. Threads can share one.

    `device` is a torch device; by default a GPU if there is one. `beam` replaces the folder's beam
    size. A line is translated sentence by sentence, unless `split_sentences` is false. Numbers,
    URLs, markup, placeholders and emoji come through. `glossary` maps source terms to their target
    terms, or is a file of such pairs in any format. A bad folder or glossary raises `UserError`.
    """

    def __init__(
        self,
        model_dir: str | PathLike[str],
        device: str | None = None,
        *,
        beam: int | None = None,
        split_sentences: bool = True,
        glossary: str | PathLike[str] | Mapping[str, str] | None = None,
    ) -> None:
        if beam is not None and not 1 <= beam <= WIDEST_BEAM:
            raise UserError(f"The beam size must be from 1 to {WIDEST_BEAM}, not {beam}.")
        self._settings = DecodingSettings.load(Path(model_dir))
        terms = glossary_pairs(glossary, Path(model_dir))
        from rsl_fairseq.inference.text_search import TextSearch

        hardware = Hardware(device) if device else Hardware.best()
        self._search = TextSearch(Path(model_dir), self._settings, hardware, terms, split_sentences)
        self._beam = beam or self._settings.beam

    def translate(self, lines: Iterable[str]) -> list[str]:
        """Return one translation for each line, in order. A blank line stays blank."""
        return [row[0].text for row in self.nbest(lines, 1)]

    def nbest(self, lines: Iterable[str], count: int) -> list[list[Translation]]:
        """Return up to `count` translations of each line, best first, with their scores.

        A line of several sentences has only one, and so has a line without letters.
        """
        if isinstance(lines, str):
            raise TypeError("Give a list of lines, not one string.")
        if count < 1:
            raise UserError(f"The number of translations must be at least 1, not {count}.")
        found = self._search.ranked(list(lines), beam=max(count, self._beam))
        return [
            [Translation(x.text, x.score(self._settings.length_penalty)) for x in row[:count]]
            for row in found
        ]


def glossary_pairs(
    glossary: str | PathLike[str] | Mapping[str, str] | None, model_dir: Path
) -> list[tuple[str, str]]:
    """Return each source term with its target term, for the languages of a model folder."""
    if glossary is None:
        return []
    if isinstance(glossary, Mapping):
        return list(glossary.items())
    from rsl_fairseq.text.readers.corpus import Corpus

    text = TextSettings.load(model_dir)
    terms = Corpus((Path(glossary),), (text.source, text.target), tokenized=False, segmented=False)
    try:
        pairs = [(row[0], row[1]) for row in terms.rows() if row[0] and row[1]]
    except UserError as error:
        raise UserError(
            f"The glossary cannot be read. {error} `rsl corpus` takes such settings, and prints"
            " the pairs as a .tsv file that serves as a glossary."
        ) from None
    if not pairs:
        raise UserError(f"{glossary} has no pair of a source term and a target term.")
    return pairs
