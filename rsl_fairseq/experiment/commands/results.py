"""The tools that end a step, and a run."""

import json
from pathlib import Path
from typing import Annotated

import typer

from rsl_fairseq.experiment.commands.options import Sets
from rsl_fairseq.experiment.execution.run_folder import RunFolder

app = typer.Typer()


@app.command()
def done(name: str, key: str) -> None:
    """Note that a step of `rsl plan`'s script has finished."""
    run = RunFolder(Path())
    run.mark_done(run.step(name, key))


@app.command()
def results(
    sets: Sets,
    systems: Annotated[list[str], typer.Option("--system")],
    uncased_tokenized: bool = False,
) -> None:
    """Score all translations, copy the model that is best on dev, and write the report."""
    from rsl_fairseq.experiment.reporting.page import write_page
    from rsl_fairseq.experiment.reporting.results import System, publish_results

    run = RunFolder(Path())
    publish_results(run, [System(**json.loads(each)) for each in systems], sets, uncased_tokenized)
    write_page(run)
