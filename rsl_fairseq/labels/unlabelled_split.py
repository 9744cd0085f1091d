"""Adding the sources that teachers translate to a data-bin."""

import glob
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import cast

from rsl_fairseq.errors import UserError
from rsl_fairseq.labels.data_bin import Split
from rsl_fairseq.text.binarize import Limits, binarize
from rsl_fairseq.text.dictionary import UNK
from rsl_fairseq.text.indexed import read_indexed
from rsl_fairseq.text.language.comparison import comparable
from rsl_fairseq.text.readers.lines import read_lines
from rsl_fairseq.text.text_pipeline import Codec

_SAMPLE = 2000  # lines
_MORE_UNKNOWN = 0.05  # than in the bitext. Text in the dictionary's subwords has next to none.


def add_sources(bitext: Split, name: str, files: Sequence[Path], max_length: int) -> Counter[str]:
    """Write the split `name`: the bitext's sources, then the lines of `files`, in subwords.

    Lines of the data-bin's valid and test splits are left out. Returns how many lines of the files
    were kept, or left out for each reason.
    """
    prefix = bitext.prefix(name=name)
    if Path(f"{prefix}.idx").exists():
        raise UserError(
            f"{prefix}.idx is there already, and pseudo-labels may be line for line with it."
            " Give --subset a new name, or delete it."
        )
    usual = _unknown_share(read_indexed(bitext.prefix()))
    for file in files:
        share = _unknown_share(map(bitext.source.encode, read_lines(file)))
        if share > usual + _MORE_UNKNOWN:
            raise UserError(
                f"{share:.0%} of the tokens in {file} are not in {bitext.source.file}, against"
                f" {usual:.0%} in the bitext. Tokenize it and split it into subwords in that way."
            )
    held_out, counts = _held_out(bitext), Counter[str]()

    def rows() -> Iterator[list[str]]:
        for line in chain.from_iterable(map(read_lines, files)):
            if _key(bitext, bitext.source.encode(line)) in held_out:
                counts["in_valid_or_test"] += 1
            else:
                yield [line]

    sides = [(cast(Codec, bitext.source), prefix)]
    written = binarize(rows(), sides, Limits(max_length), first=read_indexed(bitext.prefix()))
    written.update(counts)
    return written


def _held_out(bitext: Split) -> set[str]:
    """The source-language lines of valid, valid1, test, test1 and so on, in any pair's files."""
    ending = f".*.{glob.escape(bitext.source.language)}.idx"
    indexes = chain(bitext.folder.glob(f"valid*{ending}"), bitext.folder.glob(f"test*{ending}"))
    lines = (ids for index in indexes for ids in read_indexed(index.with_suffix("")))
    return {_key(bitext, ids) for ids in lines} - {""}


def _key(bitext: Split, ids: Sequence[int]) -> str:
    """As in a run, lines are equal whatever their case, punctuation and subwords."""
    return comparable(" ".join(bitext.source.dictionary.pieces(ids)))


def _unknown_share(lines: Iterable[list[int]]) -> float:
    tokens = [token for ids in islice(lines, _SAMPLE) for token in ids[:-1]]
    return tokens.count(UNK) / max(len(tokens), 1)
