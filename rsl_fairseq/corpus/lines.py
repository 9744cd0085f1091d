"""Line-aligned text. Only a line feed ends a line, so sides cannot drift apart."""

import lzma
import zlib
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from pathlib import Path

from xopen import xopen

from rsl_fairseq.errors import UserError


def tidy(line: str) -> str:
    """Drop a byte-order mark, and make each run of white space of any kind one space."""
    return " ".join(line.removeprefix("\ufeff").split())


def decode_lines(stream: Iterable[bytes], name: str) -> Iterator[str]:
    for number, line in enumerate(stream, 1):
        try:
            text = line.decode("utf-8")
        except UnicodeDecodeError as error:
            raise UserError(
                f"{name}, line {number:,}, byte {error.start + 1}: this is not UTF-8."
                " Convert the file, for example with iconv."
            ) from None
        if "\0" in text:
            raise UserError(
                f"{name}, line {number:,}: there is a NUL byte, as in UTF-16 or binary data."
                " Convert the file to UTF-8 text, for example with iconv."
            )
        if number == 1 and not text.endswith("\n") and "\r" in text.strip():
            raise UserError(
                f"{name} has carriage returns but no line feed, so it would be one line."
                " Convert its line ends, for example with: tr '\\r' '\\n'"
            )
        yield tidy(text)


def read_lines(path: Path) -> Iterator[str]:
    """Every line of a plain or compressed file, tidied."""
    try:
        with xopen(path, "rb", threads=0) as file:
            yield from decode_lines(file, str(path))
    except FileNotFoundError:
        raise UserError(f"{path} does not exist.") from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise UserError(f"{path} cannot be read: {error}") from None


def read_pairs(source: Path, target: Path) -> Iterator[tuple[str, str]]:
    """Every pair, also those with an empty side. Blank lines that end a file do not count."""
    counts, blanks, unequal = [0, 0], 0, False
    for number, pair in enumerate(zip_longest(read_lines(source), read_lines(target)), 1):
        for side, line in enumerate(pair):
            if line:
                counts[side] = number
        if not any(pair):
            blanks += 1
        elif None in pair:
            unequal = True
        else:
            yield from [("", "")] * blanks
            blanks = 0
            yield pair
    if unequal:
        raise UserError(
            f"{target} has {counts[1]:,} lines but {source} has {counts[0]:,}."
            " The two sides must have one line per pair."
        )
