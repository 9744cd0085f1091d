"""A pair on each line: TSV and JSON Lines."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from rsl_fairseq.errors import UserError
from rsl_fairseq.text.language.codes import matching
from rsl_fairseq.text.readers.lines import Row, tidy

_USUAL_NAMES = ("source", "target"), ("src", "tgt"), ("src", "trg")
_TITLE_LINES = 10
_QUOTED = re.compile(r'"([^"]|"")*"')


def split_tabs(path: Path, lines: Iterable[str], quoted: bool) -> Iterator[list[str]]:
    """A quotation mark is text, unless the file is `quoted` as spreadsheets save it."""
    if not quoted:
        yield from (line.split("\t") for line in lines)
        return
    reader = csv.reader((f"{line}\n" for line in lines), csv.excel_tab, strict=True)
    try:
        yield from reader
    except csv.Error as error:
        raise UserError(f"{path}, line {reader.line_num:,} is not quoted TSV: {error}") from None


def looks_quoted(cells: Sequence[str]) -> bool:
    """No quotation mark is bare, and some are doubled or every cell has them."""
    marked = [cell for cell in cells if '"' in cell]
    telling = len(marked) == len(cells) > 0 or any('""' in cell for cell in marked)
    return telling and all(map(_QUOTED.fullmatch, marked))


def read_tsv(
    path: Path,
    rows: Iterable[list[str]],
    languages: Sequence[str],
    columns: Sequence[str],
    header: bool,
) -> Iterator[Row]:
    """`columns` are numbers from 1, or names in the header."""
    places: list[int] = []
    width = 0
    for number, row in enumerate(rows, 1):
        cells = list(map(tidy, row))
        if not any(cells):
            if places:
                yield ("",) * len(places)
            continue
        if not places:
            width = len(cells)
            places, is_header = _places(path, cells, languages, columns)
            if header := header or is_header:
                continue
        if number <= _TITLE_LINES and not header and _known_names(cells, languages):
            raise UserError(f"{path}, line {number} is a header. Delete the lines above it.")
        if len(cells) < width or any(cells[width:]):
            raise UserError(
                f"{path}, line {number:,} has {len(cells)} columns but the first line has {width}."
                " A tab inside a sentence, or a missing one, would put text on the wrong side."
            )
        yield tuple(cells[place] for place in places)


def read_jsonl(
    path: Path, lines: Iterable[str], languages: Sequence[str], columns: Sequence[str]
) -> Iterator[Row]:
    """Objects with a key for each side, at the top or under `translation`."""
    keys = list(columns)
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            record: Any = json.loads(line)
            record = (
                record | nested if isinstance(nested := record.get("translation"), dict) else record
            )
            keys = keys or _known_names(list(record), languages)
            row = tuple(tidy("" if record[key] is None else record[key]) for key in keys)
            "".join(row).encode()  # JSON can spell half a character.
        except (ValueError, RecursionError) as error:
            raise UserError(f"{path}, line {number:,} is not valid JSON: {error}") from None
        except (AttributeError, KeyError):
            row = ()
        if not row:
            raise UserError(
                f"{path}, line {number:,} is not an object with text under"
                f" {' and '.join(keys or languages)}. Name its keys in `columns`."
            )
        yield row


def _places(
    path: Path, first: list[str], languages: Sequence[str], columns: Sequence[str]
) -> tuple[list[int], bool]:
    """The chosen columns, and whether the first line is plainly a header."""
    names = _known_names(first, languages)
    places = []
    for column in columns or names or ("1", "2"):
        if column.isdecimal() and 0 < int(column) <= len(first):
            places.append(int(column) - 1)
        elif column in first:
            places.append(first.index(column))
        else:
            raise UserError(
                f"{path} has no column {column}: its first line has {len(first)}, split at tabs."
                " `columns` are numbers from 1, or names in a header."
            )
    return places, bool(names) or not all(map(str.isdecimal, columns))


def _known_names(names: list[str], languages: Sequence[str]) -> list[str]:
    for wanted in (languages, *_USUAL_NAMES):
        found = [matching(side, names) for side in wanted]
        if all(len(each) == 1 for each in found) and found[0] != found[1]:
            return [each[0] for each in found]
    return []
