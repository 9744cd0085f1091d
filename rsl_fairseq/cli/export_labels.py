"""`rsl export-labels`: a round's pseudo-parallel corpus, for another toolkit or for reading."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from rsl_fairseq.cli import options
from rsl_fairseq.errors import UserError
from rsl_fairseq.labels.exporting import MAX_XLSX_ROWS, Format, choose_format, write_table


def export_labels(
    run: options.Run,
    out: Annotated[
        Path,
        typer.Option(help="A .tsv, .csv or .xlsx file, or the start of the names of text files."),
    ],
    format: Annotated[
        Format | None,
        typer.Option(help="By default what --out says. `text` is a file for each column."),
    ] = None,
    method: Annotated[str | None, typer.Option(help="By default the first with labels.")] = None,
    round: Annotated[int | None, typer.Option(min=1, help="By default the last.")] = None,
    student: Annotated[str | None, typer.Option(help="By default the method's first.")] = None,
) -> None:
    """Write each source with its selected pseudo-label, that label's teacher, and its score."""
    from rsl_fairseq.experiment.execution.migration.upgrading import open_converted
    from rsl_fairseq.experiment.planning import layout
    from rsl_fairseq.experiment.reporting.pseudo_pairs import PseudoPair, pseudo_pairs, student_step
    from rsl_fairseq.privacy import as_private_as
    from rsl_fairseq.text.readers.lines import raw_lines
    from rsl_fairseq.text.text_pipeline import TextSettings

    format = choose_format(out, format)
    step = student_step(folder := open_converted(run), method, round, student)
    pairs, text = pseudo_pairs(folder, step), TextSettings.load(run / layout.DATA)
    sources = raw_lines(run / layout.raw_file(layout.UNLABELLED))
    if format == "xlsx" and any(islice(sources, MAX_XLSX_ROWS, None)):
        raise UserError(f"A sheet of Excel holds only {MAX_XLSX_ROWS:,} pairs. Write a .tsv.")
    counts = Counter[str]()

    def labelled() -> Iterator[PseudoPair]:
        for pair in pairs:
            counts["labelled" if pair.label else "unlabelled"] += 1
            if pair.label:
                yield pair

    with as_private_as([run], out):
        paths = write_table(out, format, (text.source, text.target, "teacher", "score"), labelled())
    names = ", ".join(map(str, paths))
    print(f"Wrote the {counts['labelled']:,} pairs of {Path(step.name).parent} to {names}.")
    if counts["unlabelled"]:
        print(f"{counts['unlabelled']:,} more sources have no label.")
