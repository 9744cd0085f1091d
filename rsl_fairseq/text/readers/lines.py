"""Line-aligned text. Only a line feed ends a line, so sides cannot drift apart."""

import io
import lzma
import sys
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import IO

from xopen import xopen

from rsl_fairseq.errors import UserError
from rsl_fairseq.text.language.forms import tidy

if sys.version_info >= (3, 14):
    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError

LONGEST_LINE = 2**20  # characters
Row = tuple[str, ...]


@dataclass(frozen=True)
class Member:
    """A file inside a zip archive."""

    archive: Path
    name: str

    def __str__(self) -> str:
        return f"{self.archive}/{self.name}"


Source = Path | Member


@contextmanager
def opened(path: Source) -> Iterator[IO[bytes]]:
    """Yield the bytes of a plain or compressed file, or of a file in a zip archive."""
    try:
        with ExitStack() as stack:
            stored: Path | IO[bytes] = _unzipped(path, stack) if isinstance(path, Member) else path
            yield stack.enter_context(xopen(stored, "rb", threads=0))
    except FileNotFoundError:
        raise UserError(f"{path} does not exist.") from None
    except _UNREADABLE as error:
        raise UserError(f"{path} cannot be read: {error}") from None


def decode_lines(
    stream: IO[bytes], name: object, encoding: str = "utf-8", newline: str | None = "\n"
) -> Iterator[str]:
    """Yield the lines of a stream, without a byte-order mark and without their ends."""
    # Undecodable bytes are let through as surrogates, so that their line can be named.
    text = io.TextIOWrapper(stream, encoding, "surrogateescape", newline=newline)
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


def raw_lines(path: Source, encoding: str = "utf-8", newline: str | None = "\n") -> Iterator[str]:
    """Yield a file's lines with their spaces and tabs as they are. `newline` is as in `open`."""
    with opened(path) as file:
        yield from decode_lines(file, path, encoding, newline)


def read_lines(path: Source, encoding: str = "utf-8") -> Iterator[str]:
    """Yield a file's lines, each made `tidy`."""
    return map(tidy, raw_lines(path, encoding))


def aligned(paths: Sequence[Source], sides: Sequence[Iterable[str]]) -> Iterator[Row]:
    """Yield the files' lines side by side, and refuse files of unequal length.

    Rows with an empty side are kept. Blank lines that end a file do not count.
    """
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
    """Yield the lines of line-aligned UTF-8 files side by side."""
    return aligned(paths, [read_lines(path) for path in paths])


_UNREADABLE = OSError, EOFError, zlib.error, lzma.LZMAError, ZstdError, zipfile.BadZipFile
_ADVICE = "Give its `encoding`, such as cp1252 or utf-16, or convert it with iconv."


def _unzipped(member: Member, stack: ExitStack) -> IO[bytes]:
    archive = stack.enter_context(zipfile.ZipFile(member.archive))
    try:
        return stack.enter_context(archive.open(member.name))
    except RuntimeError:
        raise UserError(
            f"{member} has a password, or a compression that Python lacks. Unpack it first."
        ) from None


def _problem(line: str, number: int, encoding: str) -> str:
    try:
        line.encode()
    except UnicodeEncodeError as error:
        byte = len(line[: error.start].encode(encoding)) + 1
        return f", byte {byte}: this is not {encoding.upper()}. {_ADVICE}"
    if "\0" in line:
        if number > 1:
            return ": there is a NUL byte in the text. Remove it, for example with: tr -d '\\0'"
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
