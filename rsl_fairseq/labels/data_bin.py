"""A split of a plain fairseq data-bin, of which only the dictionaries and the ids are known."""

import glob
from collections.abc import Iterable, Sequence
from pathlib import Path

from rsl_fairseq.errors import UserError
from rsl_fairseq.labels.generated import Generated
from rsl_fairseq.labels.shards import Source
from rsl_fairseq.storage import checksum
from rsl_fairseq.text.dictionary import EOS, SPECIALS, Dictionary
from rsl_fairseq.text.indexed import count_lines, read_indexed
from rsl_fairseq.text.readers.preprocessed import restored

_UNPRINTED = SPECIALS.index("<s>"), EOS
_POST_PROCESSED = "Or it was run with --post-process, --bpe or --tokenizer, which it must not be."


class Side:
    """The dictionary of one language in a data-bin."""

    def __init__(self, folder: Path, language: str) -> None:
        self.language, self.file = language, folder / f"dict.{language}.txt"
        if not self.file.is_file():
            raise UserError(
                f"{folder} has no {self.file.name}. A data-bin needs both dictionaries."
            )
        self.dictionary = Dictionary(self.file)
        self.symbols = set(self.dictionary.symbols)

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
        source, target = languages or _only_pair(folder, name)
        self.languages = source, target
        self.source, self.target = Side(folder, source), Side(folder, target)
        if not Path(f"{self.prefix()}.idx").is_file():
            raise UserError(f"There is no {self.prefix()}.idx. Check --subset and --langs.")
        self.lines = count_lines(self.prefix())

    def prefix(self, side: Side | None = None, name: str | None = None) -> Path:
        """Return the path without `.bin` or `.idx`, by default of this split's sources."""
        language = (side or self.source).language
        return self.folder / f"{name or self.name}.{'-'.join(self.languages)}.{language}"

    def as_sources(self, lines: Iterable[list[int]]) -> list[Source]:
        """Return lines of ids with their text."""
        return [Source(self.source.decode(ids), ids) for ids in lines]

    def checked(self, generated: Generated, line: int, source: Sequence[int]) -> list[str]:
        """Return the translations of a line, if they are of `source` and in our subwords."""
        symbols, found = self.source.dictionary.symbols, generated.source(line)
        if found != (wanted := " ".join(symbols[x] for x in source if x not in _UNPRINTED)):
            raise UserError(
                f"{generated.file(line)} translates another corpus: its S-{line} is {found[:80]!r},"
                f" but that line of {self.prefix()} is {wanted[:80]!r}. {_POST_PROCESSED}"
            )
        translations = generated.translations(line)
        for translation in translations:
            if not self.target.symbols.issuperset(filter(None, translation.split(" "))):
                raise UserError(
                    f"{generated.file(line)} has subwords that {self.target.file} lacks, in"
                    f" {translation[:80]!r}. Its model has another dictionary. {_POST_PROCESSED}"
                )
        return translations

    def references(self) -> list[list[str]]:
        """Return each source's translation, as a list of one."""
        prefix = self.prefix(self.target)
        if not Path(f"{prefix}.idx").is_file():
            raise UserError(f"There is no {prefix}.idx, so {self.name} has no references.")
        return [[self.target.decode(ids)] for ids in read_indexed(prefix)]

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
        advice = "" if split == "train" else " `rsl pseudo sources` makes one."
        raise UserError(f"{folder} has no split {split}.SOURCE-TARGET.SOURCE.idx.{advice}")
    if len(pairs) > 1:
        found = " and ".join(sorted(map("-".join, pairs)))
        raise UserError(f"{folder} has {split} for {found}. Choose one with --langs.")
    return pairs.pop()
