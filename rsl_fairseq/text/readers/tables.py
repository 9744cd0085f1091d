"""The pairs in a table, whichever kind of file its cells came from."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, dropwhile, islice

from rsl_fairseq.errors import UserError
from rsl_fairseq.text.language.forms import tidy
from rsl_fairseq.text.readers.columns import Cells, choose_layout
from rsl_fairseq.text.readers.headers import ambiguous, oriented
from rsl_fairseq.text.readers.lines import Row, Source

Numbered = tuple[int, Cells]  # a row's line in the file, and its cells
FIRST_ROWS = 200
MOST_COLUMNS = 1000


def read_table(
    path: Source,
    rows: Iterable[Numbered],
    languages: Sequence[str],
    columns: Sequence[str] = (),
    header: bool = False,
) -> Iterator[Row]:
    """Yield the source and targets of each row. `columns` are numbers from 1, or header names."""
    rest = dropwhile(lambda row: not any(row[1]), (_tidied(path, *row) for row in rows))
    if not (start := list(islice(rest, FIRST_ROWS))):
        return
    numbers, top = zip(*(row for row in start if any(row[1])), strict=True)
    layout = choose_layout(path, top, numbers, languages, columns, header)
    first, blanks, found = top[layout.first], 0, False
    for number, cells in chain(start, rest):
        if number < numbers[layout.first] or (layout.has_header and cells == first):
            continue  # Files that were joined repeat their header.
        if not any(cells):
            blanks += 1
            continue
        if len(cells) < len(first) or any(cells[len(first) :]):
            raise UserError(
                f"{path}, line {number:,} has {len(cells)} columns but the first line has"
                f" {len(first)}. A separator or a line break inside a sentence, or a missing"
                " separator, would put text on the wrong side. If a TSV quotes such sentences, set"
                " `format: quoted_tsv`."
            )
        if any(cells[place] for place in layout.empty_places):
            raise ambiguous(path, first, f"line {number:,} has text in a third column")
        texts = [cells[place] for place in layout.places]
        if layout.language_places:
            texts = oriented(texts, [cells[place] for place in layout.language_places], languages)
        yield from [("",) * len(texts)] * blanks
        yield tuple(texts)
        blanks, found = 0, found or any(texts)
    if layout.language_places and not found:
        raise UserError(
            f"{path} has no row whose language columns say {' and '.join(languages)}."
            " To take two columns whatever those say, set `columns`."
        )


def _tidied(path: Source, number: int, cells: Cells) -> Numbered:
    if any(cells[MOST_COLUMNS:]):
        raise UserError(f"{path}, line {number:,} has over {MOST_COLUMNS:,} columns.")
    return number, list(map(tidy, cells[:MOST_COLUMNS]))
