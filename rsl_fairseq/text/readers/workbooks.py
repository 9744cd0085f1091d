"""The cells of an Excel workbook, read by openpyxl."""

import warnings
import zipfile
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from rsl_fairseq.errors import UserError
from rsl_fairseq.text.language.forms import tidy
from rsl_fairseq.text.readers.lines import Source, opened
from rsl_fairseq.text.readers.tables import FIRST_ROWS, MOST_COLUMNS, Numbered

_MOST_BYTES = 2**29  # unpacked, since a workbook's text is held in memory
_MOST_ROWS = 2**20  # Excel's own limit


def xlsx_cells(path: Source, sheet: str | None) -> Iterator[Numbered]:
    """Yield the cells of each row of `sheet`, or of the one sheet that holds pairs."""
    from openpyxl import load_workbook

    with opened(path) as file:
        try:
            if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > _MOST_BYTES:
                raise UserError(f"{path} has over 512 MB when unpacked. Save it as CSV.")
            with warnings.catch_warnings():  # They are about styles and the like.
                warnings.simplefilter("ignore")
                book = load_workbook(file, read_only=True, data_only=True)
            chosen = _choose(path, book.worksheets, sheet)
            # A row ends at its last value, so each is filled up to the widest of the first.
            width = max((len(cells) for cells in _top(path, chosen)), default=0)
            for number, cells in _rows(path, chosen):
                yield number, cells + [""] * (width - len(cells))
        except (zipfile.BadZipFile, LookupError, SyntaxError, TypeError, ValueError) as error:
            raise UserError(
                f"{path} is no XLSX workbook, is damaged, or has a password: {str(error)[:200]}"
            ) from None


def _choose(path: Source, sheets: Sequence[Any], name: str | None) -> Any:
    """A header does not single out a sheet, since a glossary may have one and the pairs none."""
    if name:
        found = [sheet for sheet in sheets if sheet.title == name]
    else:
        filled = [x for x in sheets if x.sheet_state == "visible" and _top(path, x)]
        found = [x for x in filled if any(map(_may_be_a_pair, _top(path, x)))] or filled
        found = found or list(sheets[:1])
    if len(found) != 1:
        titles = ", ".join(sheet.title[:40] for sheet in sheets[:20])
        raise UserError(
            f"{path} has the sheets {titles}. Set `sheet` (--sheet) to the one with the pairs. To"
            " train on several, list the file once for each."
        )
    return found[0]


def _may_be_a_pair(cells: Sequence[str]) -> bool:
    return sum(any(map(str.isalpha, cell)) for cell in cells) > 1


def _top(path: Source, sheet: Any) -> list[list[str]]:
    filled = (cells for _, cells in _rows(path, sheet) if cells)
    return [cells[:MOST_COLUMNS] for cells in islice(filled, FIRST_ROWS)]


def _rows(path: Source, sheet: Any) -> Iterator[Numbered]:
    from openpyxl.utils.escape import unescape

    sheet.reset_dimensions()  # Some programs state them wrongly.
    for number, row in enumerate(sheet.iter_rows(), 1):
        if number > _MOST_ROWS or len(row) > 2**14:
            raise UserError(f"{path} has more rows or columns than a sheet can have.")
        values = (None if cell.data_type == "e" else cell.value for cell in row)  # as #N/A
        cells = ["" if value is None else tidy(unescape(str(value))) for value in values]
        while cells and not cells[-1]:
            cells.pop()
        yield number, cells
