"""Line-aligned text. Only a line feed ends a line, so sides cannot drift apart."""

import io
import lzma
import sys
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import IO

from xopen import xopen

from rsl_fairseq.errors import UserError

if sys.version_info >= (3, 14):
    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError

LONGEST_LINE = 2**20  # characters
Row = tuple[str, ...]


def tidy(line: str) -> str:
    """Drop a byte-order mark, and make each run of white space of any kind one space."""
    return " ".join(line.removeprefix("\ufeff").split())


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """A plain or compressed file."""
    try:
        with xopen(path, "rb", threads=0) as file:
            yield file
    except FileNotFoundError:
        raise UserError(f"{path} does not exist.") from None
    except _UNREADABLE as error:
        raise UserError(f"{path} cannot be read: {error}") from None


def decode_lines(stream: IO[bytes], name: object, encoding: str = "utf-8") -> Iterator[str]:
    """Lines as they are, but for a byte-order mark and their ends."""
    # Undecodable bytes are let through as surrogates, so that their line can be named.
    text = io.TextIOWrapper(stream, encoding, "surrogateescape", newline="\n")
    number = 0
    try:
        for number, line in enumerate(iter(partial(text.readline, LONGEST_LINE + 1), ""), 1):
            if problem := _problem(line, number, encoding):
                raise UserError(f"{name}, line {number:,}{problem}")
            yield line.removeprefix("\ufeff").rstrip("\r\n")
    except UnicodeError as error:
        raise UserError(f"{name}, after line {number:,}: this is not {encoding}: {error}") from None
    except _UNREADABLE as error:
        raise UserError(f"{name} cannot be read after line {number:,}: {error}") from None


def raw_lines(path: Path, encoding: str = "utf-8") -> Iterator[str]:
    with opened(path) as file:
        yield from decode_lines(file, path, encoding)


def read_lines(path: Path, encoding: str = "utf-8") -> Iterator[str]:
    return map(tidy, raw_lines(path, encoding))


def aligned(paths: Sequence[Path], sides: Sequence[Iterable[str]]) -> Iterator[Row]:
    """Every row, also those with an empty side. Blank lines that end a file do not count."""
    counts, blanks, unequal = [0] * len(paths), 0, False
    for number, row in enumerate(zip_longest(*sides), 1):
        for side, line in enumerate(row):
            if line:
                counts[side] = number
        if not any(row):
            blanks += 1
        elif None in row:
            unequal = True
        else:
            yield from [("",) * len(paths)] * blanks
            blanks = 0
            yield row
    if unequal:
        other = next((side for side, count in enumerate(counts) if count != counts[0]), 1)
        raise UserError(
            f"{paths[other]} has {counts[other]:,} lines but {paths[0]} has {counts[0]:,}."
            " The two sides must have one line per pair."
        )


def read_aligned(*paths: Path) -> Iterator[Row]:
    return aligned(paths, [read_lines(path) for path in paths])


_UNREADABLE = OSError, EOFError, zlib.error, lzma.LZMAError, ZstdError
_ADVICE = "Give its `encoding`, such as cp1252 or utf-16, or convert it with iconv."


def _problem(line: str, number: int, encoding: str) -> str:
    try:
        line.encode()
    except UnicodeEncodeError as error:
        byte = len(line[: error.start].encode(encoding)) + 1
        return f", byte {byte}: this is not {encoding.upper()}. {_ADVICE}"
    if "\0" in line:
        return f": there is a NUL byte, as in UTF-16 or binary data. {_ADVICE}"
    if not line.endswith("\n"):
        if number == 1 and "\r" in line.strip():
            return (
                ": the file has carriage returns but no line feed, so it would be one line."
                " Convert its line ends, for example with: tr '\\r' '\\n'"
            )
        if len(line) > LONGEST_LINE:
            return f": it has over {LONGEST_LINE:,} characters. Give one sentence a line."
    return ""
