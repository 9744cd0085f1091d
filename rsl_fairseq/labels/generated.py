"""Reading what fairseq-generate has printed, which is in the order of its batches."""

import mmap
import re
from array import array
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rsl_fairseq.errors import UserError

# All the lines of one source, such as S-7, H-7 and P-7.
_ENTRY = re.compile(rb"^[A-Z]-(\d+)\t.*\n(?:[A-RT-Z]-\1\t.*\n)*", re.MULTILINE)
_SOURCE = re.compile(r"\nS-\d+\t(.*)")
_HYPOTHESIS = re.compile(r"\nH-\d+\t[^\t\n]*\t(.*)")
_AGAIN = "Translate that shard again."


class Generated:
    """Making one checks that `files` together translate each of `lines` sources once.

    It keeps only each source's place in memory.
    """

    def __init__(self, files: Sequence[Path], lines: int) -> None:
        self._files, self._contents = files, list(map(_mapped, files))
        # For each source: the number of its file, its place there, and its number of translations.
        self._owners, self._ranks = array("i", [-1]) * lines, array("i", [0]) * lines
        self._starts, self._ends = array("q", [0]) * lines, array("q", [0]) * lines
        for number in range(len(files)):
            self._index(number)
        self._check_complete()

    def file(self, line: int) -> Path:
        """Return the file that translates a source."""
        return self._files[self._owners[line]]

    def source(self, line: int) -> str:
        """Return a source as its S- line has it, or an empty string if there is no such line."""
        found = _SOURCE.match(self._entry(line))
        return found[1] if found else ""

    def translations(self, line: int) -> list[str]:
        """Return a source's translations in subwords, from the best on."""
        return _HYPOTHESIS.findall(self._entry(line))

    def common_ranks(self) -> int:
        """Return the number of translations of a source, after checking that all have as many."""
        most = max(self._ranks, default=1)
        if len(fewer := np.flatnonzero(np.asarray(self._ranks) < most)):
            line = int(fewer[0])
            raise UserError(
                f"{self.file(line)} has {self._ranks[line]} H- lines for S-{line}, not {most}. It"
                f" is cut short, or was made with another --nbest. {_AGAIN}"
            )
        return most

    def _entry(self, line: int) -> str:
        """A source's lines, each after a line feed, which a pattern finds faster than a `^`."""
        content = self._contents[self._owners[line]]
        return "\n" + content[self._starts[line] : self._ends[line]].decode(errors="replace")

    def _index(self, number: int) -> None:
        file, lines, entry = self._files[number], len(self._owners), None
        for entry in _ENTRY.finditer(self._contents[number]):
            if (line := int(entry[1])) >= lines:
                raise UserError(
                    f"{file} translates another corpus: it has S-{line}, but there are only"
                    f" {lines:,} sources."
                )
            if self._owners[line] >= 0:
                raise UserError(
                    f"S-{line} is repeated: it is in {self.file(line)} and in {file}. Give each"
                    " shard once, and those of one teacher and one --num-shards."
                )
            if not (ranks := (b"\n" + entry[0]).count(b"\nH-")):
                raise UserError(f"{file} is cut short: S-{line} has no H- line. {_AGAIN}")
            self._owners[line], self._ranks[line] = number, ranks
            self._starts[line], self._ends[line] = entry.span()
        if entry is None and lines:
            raise UserError(
                f"{file} has no S- and H- lines. Its fairseq-generate has failed, or had --quiet."
            )

    def _check_complete(self) -> None:
        owners = np.asarray(self._owners)
        if not len(missing := np.flatnonzero(owners < 0)):
            return
        lack = f"{len(missing):,} of {len(self._owners):,} sources have no translation"
        for number, file in enumerate(self._files):  # A shard is a run of consecutive lines.
            own = np.flatnonzero(owners == number)
            if (owners[own[0] : own[-1]] < 0).any():
                raise UserError(f"{lack}. {file} has gaps, so it is cut short. {_AGAIN}")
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
        raise UserError(f"{file} is cut short: it ends inside a line. {_AGAIN}")
    return content
