"""`rsl export-labels`: a round's pseudo-parallel corpus, for another toolkit or for reading."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Literal

import typer

from rsl_fairseq.cli import options
from rsl_fairseq.errors import UserError
from rsl_fairseq.storage import published


def export_labels(
    run: options.Run,
    out: Annotated[Path, typer.Option(help="The TSV file, or the prefix of the text files.")],
    format: Annotated[
        Literal["tsv", "text"] | None,
        typer.Option(help="One table, or a file for each column. By default tsv if --out says so."),
    ] = None,
    method: Annotated[str | None, typer.Option(help="By default the first with labels.")] = None,
    round: Annotated[int | None, typer.Option(min=1, help="By default the last.")] = None,
    student: Annotated[str | None, typer.Option(help="By default the method's first.")] = None,
) -> None:
    """Write each source with its selected pseudo-label, that label's teacher, and its score."""
    from rsl_fairseq.experiment.execution.release_1 import is_release_1
    from rsl_fairseq.experiment.execution.run_folder import RunFolder
    from rsl_fairseq.experiment.planning import layout
    from rsl_fairseq.experiment.reporting.pseudo_pairs import pseudo_pairs, student_step
    from rsl_fairseq.privacy import as_private_as
    from rsl_fairseq.text.text_pipeline import TextSettings

    if is_release_1(run):
        raise UserError(f"{run} is of release 1. `rsl run --until start` migrates it.")
    step = student_step(folder := RunFolder(run), method, round, student)
    pairs, text = pseudo_pairs(folder, step), TextSettings.load(run / layout.DATA)
    columns = text.source, text.target, "teacher", "score"
    table = format == "tsv" if format else out.suffix == ".tsv"
    paths = [out] if table else [Path(f"{out}.{column}") for column in columns]
    for path in filter(Path.exists, paths):
        raise UserError(f"{path} exists. Give --out another name.")
    written = unlabelled = 0
    with as_private_as([run], out), ExitStack() as stack:
        drafts = [stack.enter_context(published(path)) for path in paths]
        files = [stack.enter_context(x.open("w", encoding="utf-8", newline="\n")) for x in drafts]
        files[0].write(("\t".join(columns) + "\n") * table)
        for *cells, score in pairs:
            if not cells[1]:
                unlabelled += 1
                continue
            row = [*map(str, cells), "" if score is None else f"{score:.4f}"]
            for file, line in zip(files, ["\t".join(row)] if table else row, strict=True):
                file.write(f"{line}\n")
            written += 1
    print(
        f"Wrote the {written:,} pairs of {Path(step.name).parent} to {', '.join(map(str, paths))}."
        + f" {unlabelled:,} more sources have no label." * bool(unlabelled)
    )
