"""Reading what fairseq-generate has printed, which is in the order of its batches."""

import mmap
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rsl_fairseq.errors import UserError

# All the lines of one source, such as S-7, H-7 and P-7.
_ENTRY = re.compile(rb"^[A-Z]-(\d+)\t.*\n(?:[A-RT-Z]-\1\t.*\n)*", re.MULTILINE)
_SOURCE = re.compile(rb"S-\d+\t(.*)")
_HYPOTHESIS = re.compile(rb"^H-\d+\t.*?\t(.*)", re.MULTILINE)
_AGAIN = "Translate that shard again."


class Generated:
    """Making one checks that `files` together translate each of `lines` sources once.

    It keeps only each source's place in memory.
    """

    def __init__(self, files: Sequence[Path], lines: int) -> None:
        self._files, self._contents = files, list(map(_mapped, files))
        self._owners = np.full(lines, -1, np.int32)  # the number of each source's file
        self._spans = np.zeros((lines, 2), np.int64)
        self._ranks = np.zeros(lines, np.int32)
        for number in range(len(files)):
            self._index(number)
        self._check_complete()

    def file(self, line: int) -> Path:
        """Return the file that translates a source."""
        return self._files[self._owners[line]]

    def source(self, line: int) -> str:
        """Return a source as its S- line has it, or an empty string if there is no such line."""
        found = _SOURCE.match(self._entry(line))
        return found[1].decode(errors="replace") if found else ""

    def translations(self, line: int) -> list[str]:
        """Return a source's translations in subwords, from the best on."""
        return [each.decode(errors="replace") for each in _HYPOTHESIS.findall(self._entry(line))]

    def common_ranks(self) -> int:
        """Return the number of translations of a source, after checking that all have as many."""
        most = int(self._ranks.max())
        if len(fewer := np.flatnonzero(self._ranks < most)):
            line = int(fewer[0])
            raise UserError(
                f"{self.file(line)} has {self._ranks[line]} H- lines for S-{line}, not {most}. It"
                f" is cut short, or was made with another --nbest. {_AGAIN}"
            )
        return most

    def _entry(self, line: int) -> bytes:
        start, end = self._spans[line].tolist()
        return self._contents[self._owners[line]][start:end]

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
            if not (ranks := len(_HYPOTHESIS.findall(entry[0]))):
                raise UserError(f"{file} is cut short: S-{line} has no H- line. {_AGAIN}")
            self._owners[line], self._spans[line], self._ranks[line] = number, entry.span(), ranks
        if entry is None and lines:
            raise UserError(
                f"{file} has no S- and H- lines. Its fairseq-generate has failed, or had --quiet."
            )

    def _check_complete(self) -> None:
        if not len(missing := np.flatnonzero(self._owners < 0)):
            return
        lack = f"{len(missing):,} of {len(self._owners):,} sources have no translation"
        for number, file in enumerate(self._files):  # A shard is a run of consecutive lines.
            own = np.flatnonzero(self._owners == number)
            if ((own[0] < missing) & (missing < own[-1])).any():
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
