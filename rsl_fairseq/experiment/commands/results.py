"""The tool that runs a step of `rsl plan`'s script, and the one that ends a run."""

import json
import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from rsl_fairseq.experiment.commands.options import Sets, Text
from rsl_fairseq.experiment.planning import layout

app = typer.Typer()
_Several = Annotated[list[str], typer.Option(default_factory=list)]


@app.command()
def run_step(name: str, version: str, share: int = 1) -> None:
    """Unless a step is done, run the commands on standard input as that step, and record it.

    The status is 75 if an earlier step must first be done again.
    """
    from rsl_fairseq.experiment.execution import job
    from rsl_fairseq.experiment.execution.events import note_event
    from rsl_fairseq.experiment.execution.run_folder import RunFolder

    def say(run: RunFolder, message: str) -> None:
        note_event(run, message)
        typer.echo(message)

    steps = job.find_step(run := RunFolder(Path()), name, version)
    steps[-1] = replace(steps[-1], script=os.fsdecode(sys.stdin.buffer.read()))
    if not job.run_step(run, steps, share=share, say=say):
        blocked = job.blocker(steps[-1], job.step_statuses(run, steps))
        raise typer.Exit(os.EX_TEMPFAIL if blocked else 1)


@app.command()
def results(
    sets: Sets,
    systems: Annotated[list[str], typer.Option("--system")],
    labels: _Several,
    unscored: _Several,
    outside: _Several,
    helper: _Several,
    note: _Several,
    metric: Text,
    bleu_tokenizer: str | None = None,
    uncased_tokenized: bool = False,
    reverse: bool = False,
) -> None:
    """Score all translations, copy the model that is best on dev, and write the report.

    --outside is SYSTEM/SET, and --helper the folder of a model that teaches but is not scored.
    """
    from rsl_fairseq.experiment.execution.run_folder import RunFolder
    from rsl_fairseq.experiment.reporting.page import write_page
    from rsl_fairseq.experiment.reporting.results import (
        Scoring,
        label_scores,
        publish_results,
        reverse_scores,
    )
    from rsl_fairseq.experiment.reporting.systems import System

    run, scoring = RunFolder(Path()), Scoring(metric, bleu_tokenizer, uncased_tokenized)
    ours, theirs = [System(**json.loads(x)) for x in systems], [x.split("/") for x in outside]
    for folder in helper:
        if fault := Path(folder, layout.FAULT).read_text(encoding="utf-8").strip():
            note.append(f"{folder} has {fault}. It neither taught nor scored.")
    judged = label_scores(run.path, map(json.loads, labels))
    more = {
        "labels": judged,
        "notes": note,
        "reverse": reverse_scores(run.path, sets if reverse else []),
    }
    publish_results(run, ours, theirs, sets, unscored, scoring, more)
    write_page(run)
