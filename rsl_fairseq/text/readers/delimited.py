"""Splitting the lines of TSV and CSV files into cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from rsl_fairseq.errors import UserError
from rsl_fairseq.text.language.forms import tidy
from rsl_fairseq.text.readers.columns import find_header
from rsl_fairseq.text.readers.lines import LONGEST_LINE, Source, opened, raw_lines
from rsl_fairseq.text.readers.tables import FIRST_ROWS, MOST_COLUMNS, Numbered

_QUOTED = r'"[^"]*(?:""[^"]*)*"'
_QUOTED_CELL = re.compile(rf"(?:^|(?<=\t)){_QUOTED}(?=\t|\Z)")
_NUMBER = re.compile(r"[\d.,+-]*")


def tsv_cells(
    path: Source, encoding: str, quoted: bool | None, languages: Sequence[str]
) -> Iterator[Numbered]:
    """Yield the cells of each line, split at tabs.

    A quotation mark is text, unless the file is `quoted` as spreadsheets and R save it. If that is
    None, the file decides, and it may also turn out to be CSV with a header.
    """
    with opened(path) as file:  # A carriage return ends a line only where nothing else does.
        newline = "\n" if b"\n" in file.read(LONGEST_LINE) else None
    if quoted is None:
        top = list(islice(raw_lines(path, encoding, newline), FIRST_ROWS))
        if not any("\t" in line for line in top):
            for delimiter in ",;":
                if find_header(_parsed(path, top, delimiter), languages):
                    return csv_cells(path, encoding, delimiter, languages)
        quoted = _all_quoted(top) or _quotes_doubled(raw_lines(path, encoding, newline))
    lines = raw_lines(path, encoding, newline)
    if quoted:
        return _unquoted(path, lines, "\t")
    return enumerate((line.split("\t") for line in lines), 1)


def csv_cells(
    path: Source, encoding: str, delimiter: str | None, languages: Sequence[str]
) -> Iterator[Numbered]:
    """Yield the cells of each record of a CSV file, as spreadsheets save it in any locale."""
    top = list(islice(raw_lines(path, encoding, None), FIRST_ROWS))
    stated = re.fullmatch(r'"?sep=([^"\s]|\t)"?\s*', top[0]) if top else None  # Excel's own line
    delimiter = delimiter or (stated[1] if stated else _delimiter(path, top, languages))
    return islice(_unquoted(path, raw_lines(path, encoding, None), delimiter), bool(stated), None)


def _unquoted(path: Source, lines: Iterable[str], delimiter: str) -> Iterator[Numbered]:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    ended = (line.rstrip(" ") + "\n" for line in lines)
    reader = csv.reader(ended, delimiter=delimiter, skipinitialspace=True, strict=True)
    number = 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise UserError(
                f"{path}, line {number:,}: a cell that begins here has over {LONGEST_LINE:,}"
                " characters. Give one sentence a cell. If it is one, its closing quotation mark"
                " is missing."
            ) from None
        advice = " If its quotation marks are text, set `format: tsv`." if delimiter == "\t" else ""
        raise UserError(
            f"{path}, line {number:,} is not quoted as spreadsheets do it: {error}. A quotation"
            f" mark inside a quoted cell must be doubled.{advice}"
        ) from None


def _parsed(path: Source, top: Sequence[str], delimiter: str) -> list[list[str]]:
    rows = []
    with suppress(UserError):  # Even with the right delimiter, `top` may end in a quoted cell.
        for _, cells in _unquoted(path, top, delimiter):
            if any(cells := list(map(tidy, cells[:MOST_COLUMNS]))):
                rows.append(cells)
    return rows


def _delimiter(path: Source, top: Sequence[str], languages: Sequence[str]) -> str:
    """Sentences are full of commas, which misleads `csv.Sniffer`."""

    def merit(delimiter: str) -> tuple[bool, bool, float]:
        rows = _parsed(path, top, delimiter)
        if not (widths := Counter(len(cells) for cells in rows if len(cells) > 1)):
            return False, False, 0
        bare = re.sub(_QUOTED, '""', "\n".join(top))
        unlike_prose = bare.count(f"{delimiter} ") * 2 < bare.count(delimiter)
        even = max(widths.values()) / len(rows)
        return bool(find_header(rows, languages)), unlike_prose and even > 0.5, even

    merits = {delimiter: merit(delimiter) for delimiter in ",;\t|"}
    best, second = sorted(merits, key=merits.__getitem__, reverse=True)[:2]
    if merits[best] == merits[second] and any(merits[best]):
        raise UserError(
            f"{path} is ambiguous: {best!r} and {second!r} both split its lines evenly."
            " Set `delimiter` (--delimiter)."
        )
    return best


def _all_quoted(lines: Iterable[str]) -> bool:
    """Whether every line of several cells has all its text in quotation marks."""
    rows = [line.split("\t") for line in lines if "\t" in line]
    cells = [cell.strip() for row in rows for cell in row if not _NUMBER.fullmatch(cell.strip())]
    whole = sum(len(cell) > 1 and cell[0] == cell[-1] == '"' for cell in cells)
    # A cell with a tab or a line break in it has its marks in two places.
    return whole > len(cells) / 2 and all('"' in (cell[0], cell[-1]) for cell in cells)


def _quotes_doubled(lines: Iterable[str]) -> bool:
    """Whether no quotation mark stands outside a quoted cell, and some are doubled inside one."""
    doubled, record, marks, length = False, list[str](), 0, 0
    for line in lines:
        if not record and '"' not in line:
            continue
        record.append(line)
        marks, length = marks + line.count('"'), length + len(line) + 1
        if length > LONGEST_LINE:
            return False
        if marks % 2 == 0:
            text = "\n".join(record).rstrip(" ")
            if '"' in _QUOTED_CELL.sub("", text):
                return False
            doubled = doubled or any('""' in cell[1:-1] for cell in _QUOTED_CELL.findall(text))
            record, marks, length = [], 0, 0
    return doubled and not record
