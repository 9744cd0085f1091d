"""The user's own paraphrases, joined to the training text by their sources."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random

from rsl_fairseq.errors import UserError
from rsl_fairseq.text.language.forms import tidy
from rsl_fairseq.text.language.tokenizers import respelling
from rsl_fairseq.text.readers.lines import Row, raw_lines
from rsl_fairseq.text.readers.preprocessed import restored

_COMMAS = respelling("ro", "comma") or {}


class StoredParaphrases:
    """An augmentation that looks each source up in a file, which it holds in memory."""

    def __init__(self, path: Path, language: str) -> None:
        self._found: dict[str, list[str]] = {}
        for source, *paraphrases in _rows(path, language):
            known = self._found.setdefault(_key(source), [])
            known += [x for x in dict.fromkeys(paraphrases) if x != source and x not in known]

    def __call__(self, lines: Sequence[str], count: int, _: Random) -> list[list[str]]:
        """Return the first `count` paraphrases of each line, with empty ones where it has fewer."""
        return [[*self._found.get(_key(line), ()), *[""] * count][:count] for line in lines]


class Coverage:
    """Counts the sources of a file of paraphrases that the training text has."""

    def __init__(self, path: Path, language: str) -> None:
        self._path, self._unseen = path, {hash(_key(row[0])) for row in _rows(path, language)}
        self._total = len(self._unseen)

    def see(self, row: Sequence[str], sides: Sequence[int]) -> None:
        """Note a row of training text, which has a line for each of `sides`."""
        if sides[0] == 0:
            self._unseen.discard(hash(_key(row[0])))

    def note(self) -> str:
        """Return how many of the sources were seen, or raise a `UserError` if none was."""
        if not (seen := self._total - len(self._unseen)):
            raise UserError(
                f"{self._path} has a paraphrase of no source in the training text. Each line needs"
                " a source as data.train or data.mono_source has it, a tab, and its paraphrase."
            )
        return (
            f"Note: {seen:,} of the {self._total:,} sources in {self._path.name} are in the"
            " training text."
        )


def _rows(path: Path, language: str) -> Iterator[Row]:
    """Each source that has paraphrases, with them, as raw text."""
    cells = (tuple(map(tidy, line.split("\t"))) for line in raw_lines(path))
    rows = restored(cells, [language], None, None)
    return ((row[0], *filter(None, row[1:])) for row in rows if row[0] and any(row[1:]))


def _key(source: str) -> str:
    """Without what the text pipeline may change: spaces, and Romanian's kind of diacritics."""
    return source.replace(" ", "").translate(_COMMAS)
