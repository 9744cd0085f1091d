"""Choosing a table's two columns of text from its first rows, or refusing to guess."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NoReturn

from rsl_fairseq.errors import UserError
from rsl_fairseq.text.language.codes import language_of, looks_swapped, matching, primary
from rsl_fairseq.text.readers import headers
from rsl_fairseq.text.readers.lines import Source

Cells = list[str]
_TITLE_ROWS = 10
_WORD = re.compile(r"[\w.:/#@+=?&%~-]*[\w/]", re.ASCII)


@dataclass(frozen=True)
class Layout:
    """Where a table's text is."""

    first: int  # which of the first rows is the header, or else the first pair
    has_header: bool
    places: list[int]  # of the source, then of each target
    language_places: list[int] = field(default_factory=list)  # of each row's two languages


def find_header(top: Sequence[Cells], languages: Sequence[str]) -> tuple[int, list[int]] | None:
    """Return which of the first rows names the two sides, and their columns, if any row does."""
    codes = _language_columns(top[1:] or top, languages)
    if len(top) == 1 and all(len(cell.split()) < 2 for cell in top[0]):
        codes = []
    for at, cells in enumerate(top[:_TITLE_ROWS]):
        # `id` is also Indonesian, and `no` Norwegian.
        numbers = [
            x for x in _id_columns(top[at + 1 :]) if primary(_cell(cells, x)) in ("id", "no")
        ]
        names = ["" if x in codes or x in numbers else cell for x, cell in enumerate(cells)]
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
    has_header, cells = bool(header or places or names), top[first]
    if columns:
        return Layout(first, has_header, [_place(path, cells, column) for column in columns])
    if not places:
        return _without_names(path, top, languages, header)
    if headers.by_role(cells) == places and not headers.by_language(cells, languages):
        codes = _language_columns(top[first + 1 :], languages)
        codes = headers.language_fields(cells) or (codes if len(codes) == 2 else [])
        return Layout(first, True, places, codes)
    return Layout(first, True, places)


def _without_names(
    path: Source, top: Sequence[Cells], languages: Sequence[str], header: bool
) -> Layout:
    cells, body = top[0], top[1:] or top
    if len(cells) < 2:
        raise UserError(
            f"{path} has no column 2: its first line, {_shown(cells)}, has one column. Delete any"
            " lines above the pairs, or set `format` or `delimiter`. If the file holds one"
            " language, give the other side's file too."
        )
    filled = [place for place in range(len(cells)) if _values(top, place)]
    codes, ids = _language_columns(body, languages), _id_columns(body)
    if len(filled) > 2:
        codes = sorted({*codes, *_language_columns(top, languages)})
    text = [place for place in filled if place not in codes + ids]
    if max(filled) < 2:
        # One side may be a number here and there, and both are in a list of codes or numbers.
        if len(filled) == 2 and len(text) == 1 and set(filled) - set(text) <= _labels(top, codes):
            _refuse(path, cells, "only one column holds text")
        text, codes = [0, 1], []
    elif not header and any(_cell(cells, x) and not _is_id(cells[x]) for x in ids):
        _refuse(path, cells, f"its header names neither side as {' or '.join(languages)}")
    if len(text) > 2 and text[:2] == [0, 1] and not any(_only_words(body, x) for x in (0, 1)):
        text = text[:2]
    if len(text) != 2:
        _refuse(path, cells, f"{len(text)} of its columns hold text")
    if _names_languages([cells[place] for place in text], languages):
        _refuse(path, cells, f"its header does not name {' and '.join(languages)} once each")
    if len(codes) != 2 and any(len(set(_values(body, place))) > 1 for place in codes):
        _refuse(path, cells, "its rows are of several languages")
    if len(codes) == 2:
        return Layout(0, header, text, codes)
    swapped = looks_swapped([[_cell(row, place) for place in text] for row in body], languages)
    return Layout(0, header, text[::-1] if swapped else text)


def _names_languages(cells: Cells, languages: Sequence[str]) -> bool:
    """`English` and `Englisch` are a pair of words, but `English` and `French` are a header."""
    named = {str(found.language) for found in map(language_of, cells) if found}
    if len(named) == 1 and all(map(language_of, cells)):
        return False
    well_known = sum(len(code) == 2 for code in named) == 2
    return well_known or any(matching(language, cells) for language in languages)


def _place(path: Source, cells: Cells, column: str) -> int:
    if column.isdecimal() and 0 < int(column) <= len(cells):
        return int(column) - 1
    if len(places := headers.by_name(cells, column)) != 1:
        raise UserError(
            f"{path} has {'more than one' if places else 'no'} column {column}: its first line has"
            f" {len(cells)}, {_shown(cells)}. `columns` are numbers from 1, or names in a header."
        )
    return places[0]


def _language_columns(rows: Sequence[Cells], languages: Sequence[str]) -> list[int]:
    """Many short words are codes too, so a column must repeat one, or hold one of `languages`."""
    found = []
    for place in range(max(map(len, rows), default=0)):
        values = _values(rows, place)
        if all(map(language_of, values)) and (
            len(set(values)) < len(values) or any(matching(each, values) for each in languages)
        ):
            found.append(place)
    return found


def _id_columns(rows: Sequence[Cells]) -> list[int]:
    columns = (_values(rows, place) for place in range(max(map(len, rows), default=0)))
    return [place for place, values in enumerate(columns) if values and all(map(_is_id, values))]


def _labels(rows: Sequence[Cells], codes: Sequence[int]) -> set[int]:
    """The columns that hold no text, even in the first row unless it may be a header."""
    return {*codes, *_id_columns(rows[len(rows) > 2 :])}


def _is_id(value: str) -> bool:
    """A number, a score, a key such as `doc-12`, or an address."""
    word = len(value) < 2000 and _WORD.fullmatch(value.replace(",", "."))
    return bool(word and ("://" in value or any(map(str.isdigit, value))))


def _only_words(rows: Sequence[Cells], place: int) -> bool:
    """As in a column of domains or of documents' names."""
    return all(len(value) < 2000 and _WORD.fullmatch(value) for value in _values(rows, place))


def _values(rows: Sequence[Cells], place: int) -> list[str]:
    return [value for cells in rows if (value := _cell(cells, place))]


def _cell(cells: Cells, place: int) -> str:
    return cells[place] if place < len(cells) else ""


def _shown(cells: Cells) -> str:
    return "`" + " | ".join(cell[:30] for cell in cells[:12]) + "`"


def _refuse(path: Source, cells: Cells, cause: str) -> NoReturn:
    raise UserError(
        f"{path} is ambiguous: {cause}. Its first line is {_shown(cells)}. Set `columns`"
        " (--columns) to the source's and the target's, as numbers from 1 or names in a header."
    )
