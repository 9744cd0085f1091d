"""A split of a plain fairseq data-bin, of which only the dictionaries and the ids are known."""

import glob
from collections.abc import Iterator, Sequence
from pathlib import Path

from rsl_fairseq.errors import UserError
from rsl_fairseq.labels.shards import Source
from rsl_fairseq.storage import checksum
from rsl_fairseq.text.dictionary import Dictionary
from rsl_fairseq.text.indexed import count_lines, read_indexed
from rsl_fairseq.text.readers.preprocessed import restored


class Side:
    """The dictionary of one language in a data-bin."""

    def __init__(self, folder: Path, language: str) -> None:
        self.language, self.file = language, folder / f"dict.{language}.txt"
        if not self.file.is_file():
            raise UserError(
                f"{folder} has no {self.file.name}. A data-bin needs both dictionaries."
            )
        self.dictionary = Dictionary(self.file)

    def encode(self, line: str) -> list[int]:
        """Return the ids of a line that is in subwords already, and then EOS."""
        return self.dictionary.ids(line.split())

    def decode(self, ids: Sequence[int]) -> str:
        """Return the words that the subwords spell, by their marks. They stay tokenized."""
        line = " ".join(self.dictionary.pieces(ids))
        return next(restored([(line,)], [self.language], segmented=True, tokenized=False))[0]


class Split:
    """The files `NAME.SOURCE-TARGET.*` in `folder`. Without `languages`, their names tell them."""

    def __init__(self, folder: Path, name: str, languages: Sequence[str] | None = None) -> None:
        self.folder, self.name = folder, name
        self.languages = tuple(languages or _only_pair(folder, name))
        self.source, self.target = (Side(folder, language) for language in self.languages)
        if not Path(f"{self.prefix()}.idx").is_file():
            raise UserError(f"There is no {self.prefix()}.idx. Check --subset and --langs.")
        self.lines = count_lines(self.prefix())

    def prefix(self, side: int = 0, name: str | None = None) -> Path:
        """Return the path, without `.bin` or `.idx`, of a side of this split or of another."""
        return (
            self.folder / f"{name or self.name}.{'-'.join(self.languages)}.{self.languages[side]}"
        )

    def sources(self) -> Iterator[Source]:
        """Yield each source, in order."""
        return (Source(self.source.decode(ids), ids) for ids in read_indexed(self.prefix()))

    def references(self) -> list[list[str]]:
        """Return each source's translation, as a list of one."""
        if not Path(f"{self.prefix(1)}.idx").is_file():
            raise UserError(f"There is no {self.prefix(1)}.idx, so {self.name} has no references.")
        return [[self.target.decode(ids)] for ids in read_indexed(self.prefix(1))]

    def checksums(self) -> list[str]:
        """Return what tells these sources and dictionaries from any others."""
        return list(
            map(checksum, (Path(f"{self.prefix()}.bin"), self.source.file, self.target.file))
        )


def _only_pair(folder: Path, split: str) -> Sequence[str]:
    pairs = set()
    for path in folder.glob(f"{glob.escape(split)}.*-*.*.idx"):
        pair, _, language = path.stem.removeprefix(f"{split}.").rpartition(".")
        if pair.startswith(f"{language}-"):
            pairs.add((language, pair.removeprefix(f"{language}-")))
    if not pairs:
        advice = " `rsl pseudo sources` makes one." * (split != "train")
        raise UserError(f"{folder} has no split {split}.SOURCE-TARGET.SOURCE.idx.{advice}")
    if len(pairs) > 1:
        found = " and ".join(sorted(map("-".join, pairs)))
        raise UserError(f"{folder} has {split} for {found}. Choose one with --langs.")
    return pairs.pop()
