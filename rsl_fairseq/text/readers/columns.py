"""Choosing a table's two columns of text from its first rows, or refusing to guess."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from rsl_fairseq.errors import UserError
from rsl_fairseq.text.language.codes import language_of, looks_swapped, matching, primary
from rsl_fairseq.text.readers import headers
from rsl_fairseq.text.readers.lines import Source

Cells = list[str]
_TITLE_ROWS = 10
_ONE_WORD = re.compile(r"[\w.,:/#@+=?&%~-]{0,2000}[\w/]", re.ASCII)


@dataclass(frozen=True)
class Layout:
    """Where a table's text is. A place is the index of a column."""

    first: int  # the index of the header among the first rows, or else of the first pair
    has_header: bool
    places: Sequence[int]  # of the source, then of each target
    language_places: Sequence[int] = ()  # of each row's two language codes
    empty_places: Sequence[int] = ()  # the choice holds only while these have no text


def find_header(top: Sequence[Cells], languages: Sequence[str]) -> tuple[int, list[int]] | None:
    """Return which of the first rows names the two sides, and their columns, if any row does."""
    has_pairs = len(top) > 1 or any(" " in cell for row in top for cell in row)
    codes = _language_columns(top[1:] or top, languages) if has_pairs else []
    for at, cells in enumerate(top[:_TITLE_ROWS]):
        # Above numbers, `id` is not Indonesian and `no` is not Norwegian.
        ids = [x for x, cell in enumerate(cells) if primary(cell) in ("id", "no")]
        no_text = {*codes, *set(ids).intersection(_id_columns(top[at + 1 :]))}
        names = ["" if place in no_text else cell for place, cell in enumerate(cells)]
        if places := headers.by_language(names, languages) or headers.by_role(names):
            return at, places
    return None


def choose_layout(
    path: Source,
    top: Sequence[Cells],
    numbers: Sequence[int],
    languages: Sequence[str],
    columns: Sequence[str],
    header: bool,
) -> Layout:
    """Return the layout of the table whose first rows are `top`, on the lines `numbers`.

    `columns` and `header` are the user's settings, and win over what the table suggests.
    """
    first, places = find_header(top, languages) or (0, [])
    if names := [column for column in columns if not column.isdecimal()]:
        holding = (all(headers.by_name(row, x) for x in names) for row in top[:_TITLE_ROWS])
        first = next((at for at, holds in enumerate(holding) if holds), first)
    if any(sum(map(bool, cells)) > 1 for cells in top[header:first]):
        raise UserError(f"{path}, line {numbers[first]} is a header. Delete the lines above it.")
    cells, body = top[first], top[first + 1 :]
    if columns:
        has_header = bool(header or places or names) or headers.is_header(cells, languages)
        return Layout(first, has_header, [headers.place_of(path, cells, x) for x in columns])
    if not places:
        return _without_names(path, top, languages, header)
    headers.refuse_revision(path, cells, _columns(body), places, languages)
    if headers.by_language(_at(cells, places), languages):
        return Layout(first, True, places)
    codes = headers.language_fields(cells) or _language_columns(body, languages)
    return Layout(first, True, places, codes if len(codes) == 2 else ())


def is_id(value: str) -> bool:
    """Return whether a cell is a number, a key such as `doc-12`, a URL or Tatoeba's credit."""
    if _ONE_WORD.fullmatch(value):
        return "://" in value or any(map(str.isdigit, value))
    return value.startswith("CC-BY ")


def _without_names(
    path: Source, top: Sequence[Cells], languages: Sequence[str], header: bool
) -> Layout:
    """Return the layout of a table in which exactly two columns hold text."""
    cells = top[0]
    if len(cells) < 2:
        raise UserError(
            f"{path} has no column 2: its first line, {headers.shown(cells)}, has one column."
            " Delete any lines above the pairs, or set `format` or `delimiter`. If the file holds"
            " one language, give the other side's file too."
        )
    body = top[1:] if header or len(top) > 2 else top  # The first row may be a header.
    filled = [place for place, values in enumerate(_columns(top)[: len(cells)]) if values]
    codes, ids = _language_columns(body, languages), _id_columns(body)
    text = [place for place in filled if place not in codes + ids]
    if max(filled) < 2 and len(filled) - len(text) != 1:
        text, codes, ids = [0, 1], [], []  # Both sides are alike, as in a list of numbers.
    unknown_header = not header and any(cell and not is_id(cell) for cell in _at(cells, ids))
    if len(text) != 2:
        cause = f"it has text in {len(text)} of its columns, and not in 2"
    elif unknown_header or headers.casts_doubt(_at(cells, text), languages, header):
        cause = f"its header does not name {' and '.join(languages)} once each"
    elif len(codes) != 2 and any(len(set(_columns(body)[place])) > 1 for place in codes):
        cause = "its rows are of several languages"
    else:
        if len(codes) != 2 and looks_swapped([_at(row, text) for row in body], languages):
            text.reverse()
        empty = [place for place in range(len(cells)) if place not in filled + text]
        return Layout(0, header, text, codes if len(codes) == 2 else (), empty)
    raise headers.ambiguous(path, cells, cause)


def _language_columns(rows: Sequence[Cells], languages: Sequence[str]) -> list[int]:
    """Many short words are codes too, so a column must repeat one, or hold one of `languages`."""
    return [
        place
        for place, values in enumerate(_columns(rows))
        if all(map(language_of, values))
        and (len(set(values)) < len(values) or any(matching(x, values) for x in languages))
    ]


def _id_columns(rows: Sequence[Cells]) -> list[int]:
    return [at for at, values in enumerate(_columns(rows)) if values and all(map(is_id, values))]


def _columns(rows: Sequence[Cells]) -> list[Cells]:
    """Return the cells of each column that are not empty."""
    return [list(filter(None, column)) for column in zip_longest(*rows)]


def _at(cells: Cells, places: Sequence[int]) -> Cells:
    return [cells[place] if place < len(cells) else "" for place in places]
