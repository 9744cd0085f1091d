"""The kinds of options that the tools share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rsl_fairseq.experiment.planning.layout import OUTSIDE_TEACHERS

if TYPE_CHECKING:
    from rsl_fairseq.labels.candidates import NBestFile

Text = Annotated[str, typer.Option()]
Number = Annotated[int, typer.Option()]
Real = Annotated[float, typer.Option()]
File = Annotated[Path, typer.Option()]
Faults = Annotated[list[Path], typer.Option("--fault")]
Sets = Annotated[list[str], typer.Option("--set", default_factory=list)]
Setup = Annotated[str, typer.Option(envvar="RSL_SETUP")]
NBest = Annotated[list[str], typer.Option("--n-best", metavar="TEACHER:RANKS:PATH")]
Scores = Annotated[list[str], typer.Option("--scores", metavar="SCORER:PATH", default_factory=list)]


def nbest_files(options: list[str]) -> list["NBestFile"]:
    """Return the teachers' shards that `--n-best` options name."""
    from rsl_fairseq.labels.candidates import NBestFile

    parts = (option.split(":", 2) for option in options)
    return [
        NBestFile(teacher, int(ranks), Path(path), Path(path).is_relative_to(OUTSIDE_TEACHERS))
        for teacher, ranks, path in parts
    ]


def score_files(options: list[str]) -> dict[str, Path]:
    """Return each scorer's file, from `--scores` options."""
    return {name: Path(path) for name, path in (option.split(":", 1) for option in options)}
