"""Writing rows of text for other programs and for people: TSV, CSV, XLSX, or a file a column."""

import csv
import re
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any, Literal

from rsl_fairseq.errors import UserError
from rsl_fairseq.storage import published

Format = Literal["tsv", "csv", "xlsx", "text"]
Row = Sequence[str | float | None]
MAX_XLSX_ROWS = 2**20 - 1  # Excel's limit, less the header
_MAX_XLSX_CELL = 2**15 - 1  # characters
_TABLES: dict[str, Format] = {".tsv": "tsv", ".csv": "csv", ".xlsx": "xlsx"}
_NOT_WRITTEN = r"\.(txt|xls[mb]?|ods|jsonl?|parquet|tmx|xlf|xliff|xml|html|gz|bz2|xz|zst|zip)"
# What XML cannot hold, and an underscore that Excel would take for the start of such an escape.
_NEEDS_ESCAPE = re.compile(r"[\x00-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")


def choose_format(path: Path, given: Format | None) -> Format:
    """Return the format that is given, or else the one that the name of `path` says."""
    named = _TABLES.get(suffix := path.suffix.lower())
    if given and named and given not in (named, "text"):
        raise UserError(f"--format {given} does not suit the name {path}. Change one of the two.")
    if not given and re.fullmatch(_NOT_WRITTEN, suffix):
        raise UserError(
            f"A {suffix} file cannot be written. End --out with .tsv, .csv or .xlsx. For a text"
            " file of each column, give the start of their names, such as `labels`."
        )
    return given or named or "text"


def write_table(path: Path, format: Format, header: Row, rows: Iterable[Row]) -> list[Path]:
    """Write `rows`, and return the new files. With `text`, `path` is the start of their names."""
    paths = [Path(f"{path}.{column}") for column in header] if format == "text" else [path]
    for existing in filter(Path.exists, paths):
        raise UserError(f"{existing} exists. Give --out another name.")
    with ExitStack() as stack:
        drafts = [stack.enter_context(published(each)) for each in paths]
        if format == "xlsx":
            _write_workbook(drafts[0], chain([header], rows))
            return paths
        files = [stack.enter_context(x.open("w", encoding="utf-8", newline="\n")) for x in drafts]
        if format == "text":
            for row in rows:
                for file, value in zip(files, row, strict=True):
                    file.write(f"{_as_text(value)}\n")
        else:  # Cells are quoted as spreadsheets and pandas expect, which `rsl corpus` recognises.
            delimiter = "\t" if format == "tsv" else ","
            writer = csv.writer(files[0], delimiter=delimiter, lineterminator="\n")
            writer.writerows(map(_as_text, row) for row in chain([header], rows))
    return paths


def _as_text(value: str | float | None) -> str:
    return f"{value:.4f}" if isinstance(value, float) else str(value or "")


def _write_workbook(path: Path, rows: Iterable[Row]) -> None:
    from openpyxl import Workbook

    book = Workbook(write_only=True)
    sheet = book.create_sheet("labels")
    sheet.column_dimensions["A"].width = sheet.column_dimensions["B"].width = 70
    try:
        for row in rows:
            sheet.append([_text_cell(sheet, x) if isinstance(x, str) else x for x in row])
    finally:
        book.save(path)  # This also deletes openpyxl's temporary copy of the text.


def _text_cell(sheet: Any, text: str) -> Any:
    from openpyxl.cell import WriteOnlyCell

    escaped = _NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)
    if len(escaped) > _MAX_XLSX_CELL:
        raise UserError(f"A line is too long for a cell of Excel: {text[:40]}... Write a .tsv.")
    cell = WriteOnlyCell(sheet, escaped)
    cell.data_type = "s"  # Or `=1+1` would be a formula, and `#N/A` an error.
    return cell
