"""Lines that keep the subwords in which they came, and how a run's files store them.

Splitting restored text again would not always give those subwords: detokenization loses spaces, and
the first split may have had a vocabulary threshold, dropout, or codes that are now lost.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path

from rsl_fairseq.storage import write_lines

_SEPARATOR = "\x1f"  # It is white space, so no text that has been read holds one.


class Segmented(str):
    """A sentence as raw text, which a `Codec` encodes as `pieces` instead of splitting it."""

    pieces: list[str]


def with_subwords(text: str, subwords: str) -> str:
    """Return `text` as a `Segmented` with these space-separated subwords, if it has any."""
    if not (text and subwords):
        return text
    line = Segmented(text)
    line.pieces = subwords.split(" ")
    return line


def packed(line: str) -> str:
    """Return a line as plain text for a file: a `Segmented` one is followed by its subwords."""
    return f"{line}{_SEPARATOR}{' '.join(line.pieces)}" if isinstance(line, Segmented) else line


def unpacked(line: str) -> str:
    """Return the line that `packed` was given."""
    return with_subwords(*line.partition(_SEPARATOR)[::2])


def subwords_file(path: Path) -> Path:
    """Return the twin of a file of rows, in which their lines are `packed`."""
    return path.with_name(f"{path.name}.subwords")


def write_rows(path: Path, rows: Sequence[Sequence[str]], keep_subwords: bool) -> None:
    """Write rows as raw text with tabs, and with `keep_subwords` their `subwords_file` too."""
    write_lines(path, map("\t".join, rows))
    if keep_subwords:
        write_lines(subwords_file(path), map(packed_row, rows))
    else:
        subwords_file(path).unlink(missing_ok=True)


def read_rows(path: Path) -> list[list[str]]:
    """Return the rows that `write_rows` wrote, with their subwords if they kept them."""
    from rsl_fairseq.text.readers.lines import raw_lines  # An ONNX export has no readers.

    lines = raw_lines(twin if (twin := subwords_file(path)).exists() else path)
    return [list(map(unpacked, line.split("\t"))) for line in lines]


def packed_row(row: Iterable[str]) -> str:
    """Return a row's `packed` lines with tabs between them."""
    return "\t".join(map(packed, row))
