"""The outputs of one teacher's fairseq-generate commands, checked against the corpus."""

import mmap
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rsl_fairseq.errors import UserError
from rsl_fairseq.labels.by_hand.data_bin import Split
from rsl_fairseq.text.dictionary import EOS, SPECIALS, UNK

# A source's line, and the lines of its translations that follow.
_ENTRY = re.compile(rb"^S-(\d+)\t(.*)\n((?:[A-RT-Z]-\1\t.*\n)*)", re.MULTILINE)
_HYPOTHESIS = re.compile(rb"^H-\d+\t.*?\t(.*)", re.MULTILINE)
_UNPRINTED = SPECIALS.index("<s>"), EOS
_AS_STORED = "Or it was run with --post-process, --bpe or --tokenizer, which it must not be."


class Generated:
    """Making one checks that `files` translate each line of `split` once, in any order.

    It keeps only each line's place in memory. `ranks` is the number of translations of a source.
    """

    def __init__(self, files: Sequence[Path], split: Split) -> None:
        self._files, self._split, self.ranks = files, split, 0
        self._contents = list(map(_mapped, files))
        self._owners = np.full(split.lines, -1, np.int32)
        self._starts = np.zeros(split.lines, np.int64)
        for number in range(len(files)):
            self._index(number)
        self._check_complete()

    def translations(self, line: int, source: Sequence[int]) -> list[list[int]]:
        """Return the ids of a line's translations, after checking that they are of `source`."""
        file, symbols = self._files[self._owners[line]], self._split.source.dictionary.symbols
        entry = _ENTRY.match(self._contents[self._owners[line]], int(self._starts[line]))
        assert entry is not None
        found = entry[2].decode(errors="replace")
        if found != (wanted := " ".join(symbols[x] for x in source if x not in _UNPRINTED)):
            raise UserError(
                f"{file} translates another corpus: its S-{line} is {found[:80]!r}, but that line"
                f" of {self._split.prefix()} is {wanted[:80]!r}. {_AS_STORED}"
            )
        return [self._ids(x.decode(errors="replace"), file) for x in _HYPOTHESIS.findall(entry[3])]

    def _ids(self, line: str, file: Path) -> list[int]:
        pieces, target = list(filter(None, line.split(" "))), self._split.target
        ids = target.dictionary.ids(pieces)
        if ids.count(UNK) > pieces.count(SPECIALS[UNK]):
            raise UserError(
                f"{file} has subwords that {target.file} lacks, in {line[:80]!r}. Its model has"
                f" another dictionary. {_AS_STORED}"
            )
        return ids

    def _index(self, number: int) -> None:
        file, lines, entry = self._files[number], self._split.lines, None
        for entry in _ENTRY.finditer(self._contents[number]):
            if (line := int(entry[1])) >= lines:
                raise UserError(
                    f"{file} translates another corpus: it has S-{line}, but"
                    f" {self._split.prefix()} has {lines:,} lines."
                )
            if (owner := self._owners[line]) >= 0:
                raise UserError(
                    f"S-{line} is repeated: it is in {self._files[owner]} and in {file}. Give each"
                    " shard once, and those of one teacher and one --num-shards."
                )
            self._owners[line], self._starts[line] = number, entry.start()
            ranks = len(_HYPOTHESIS.findall(entry[3]))
            self.ranks = self.ranks or ranks
            if not ranks or ranks != self.ranks:
                raise UserError(
                    f"{file} has {ranks} H- lines for S-{line}, not {self.ranks or 1}. It is cut"
                    " short, or was made with another --nbest. Translate that shard again."
                )
        if entry is None:
            raise UserError(
                f"{file} has no S- and H- lines. Its fairseq-generate has failed, or had --quiet."
            )

    def _check_complete(self) -> None:
        if not len(missing := np.flatnonzero(self._owners < 0)):
            return
        lack = f"{len(missing):,} of {len(self._owners):,} sources have no translation"
        for number, file in enumerate(self._files):  # A shard is a run of consecutive lines.
            own = np.flatnonzero(self._owners == number)
            if np.diff(np.searchsorted(missing, own[[0, -1]])):
                raise UserError(f"{lack}. {file} has gaps, so it is cut short. Translate it again.")
        raise UserError(
            f"{lack}, from S-{missing[0]} to S-{missing[-1]}. A shard is missing or cut short, or"
            " these are translations of a shorter corpus."
        )


def _mapped(file: Path) -> bytes | mmap.mmap:
    if not file.is_file():
        raise UserError(f"{file} is no file. Give the output of each shard's fairseq-generate.")
    if not file.stat().st_size:
        return b""
    with file.open("rb") as opened:
        content = mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ)
    if content[-1:] != b"\n":
        raise UserError(f"{file} is cut short: it ends inside a line. Translate that shard again.")
    return content
