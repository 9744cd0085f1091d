"""`rsl corpus`"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from rsl_fairseq.cli import options
from rsl_fairseq.errors import UserError


def corpus(
    langs: options.Langs,
    files: Annotated[
        list[Path] | None, typer.Argument(help="A file for each side, or one with both.")
    ] = None,
    sacrebleu: Annotated[
        str, typer.Option(help="The name of a sacreBLEU test set, in place of files.")
    ] = "",
    format: options.FileFormat = None,
    columns: options.Columns = "",
    header: options.Header = False,
    delimiter: options.Delimiter = None,
    sheet: options.Sheet = None,
    members: options.Members = "",
    encoding: options.Encoding = "utf-8",
    tokenized: options.Tokenized = None,
    segmented: options.Segmented = None,
) -> None:
    """Print the pairs as a run reads them, before any filter: source TAB target."""
    from rsl_fairseq.experiment.config.data import Pair
    from rsl_fairseq.experiment.config.loading import validate

    if bool(files) == bool(sacrebleu) or len(files or ()) > 2:
        raise UserError("Give one or two files, or else --sacrebleu.")
    reading = options.reading_keys(
        columns,
        members,
        format=format,
        header=header,
        delimiter=delimiter,
        sheet=sheet,
        encoding=encoding,
        tokenized=tokenized,
        segmented=segmented,
    )
    entry = options.pair_entry(files) | reading if files else {"sacrebleu": sacrebleu}
    text = validate(Pair, entry, Path(), "The command").corpus(options.language_pair(langs))
    # A first pass, so that nothing is printed from files that do not align.
    empty = sum(not all(row[:2]) for row in text.rows())
    pairs = (row[:2] for row in text.rows() if all(row[:2]))
    sys.stdout.buffer.writelines(("\t".join(pair) + "\n").encode() for pair in pairs)
    sys.stdout.buffer.flush()
    if warning := text.warning():
        print(warning, file=sys.stderr)
    if empty:
        print(f"Pairs left out for an empty or untranslated side: {empty:,}.", file=sys.stderr)
