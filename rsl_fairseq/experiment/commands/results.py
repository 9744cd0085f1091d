"""The tools that begin and end a step of `rsl plan`'s script, and the one that ends a run."""

import json
from pathlib import Path
from typing import Annotated

import typer

from rsl_fairseq.experiment.commands.options import Sets, Text

app = typer.Typer()


@app.command()
def begin(name: str, version: str) -> None:
    """Print a step's key and its setup key, or nothing if it is done."""
    from rsl_fairseq.experiment.execution.job import checked_status, find_step
    from rsl_fairseq.experiment.execution.run_folder import RunFolder

    steps = find_step(run := RunFolder(Path()), name, version)
    if not (status := checked_status(run, steps)).done:
        print(status.key, steps[-1].setup_key(status.inputs))


@app.command()
def done(name: str, version: str) -> None:
    """Record the outputs of a step that has just finished."""
    from rsl_fairseq.experiment.execution.job import find_step
    from rsl_fairseq.experiment.execution.run_folder import RunFolder

    steps = find_step(run := RunFolder(Path()), name, version)
    run.mark_done(steps[-1], run.survey(steps)[name])


@app.command()
def results(
    sets: Sets,
    systems: Annotated[list[str], typer.Option("--system")],
    labels: Annotated[list[Path], typer.Option(default_factory=list)],
    metric: Text,
    bleu_tokenizer: str | None = None,
    uncased_tokenized: bool = False,
) -> None:
    """Score all translations, copy the model that is best on dev, and write the report."""
    from rsl_fairseq.experiment.execution.run_folder import RunFolder
    from rsl_fairseq.experiment.reporting.page import write_page
    from rsl_fairseq.experiment.reporting.results import Scoring, publish_results
    from rsl_fairseq.experiment.reporting.systems import System

    run, scoring = RunFolder(Path()), Scoring(metric, bleu_tokenizer, uncased_tokenized)
    publish_results(run, [System(**json.loads(each)) for each in systems], sets, labels, scoring)
    write_page(run)
