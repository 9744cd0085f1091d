"""`rsl step`, which is what Snakemake starts."""

from pathlib import Path

import typer

from rsl_fairseq.errors import UserError


def step(run: Path, name: str) -> None:
    """Run one step of a run folder, unless it is done."""
    from rsl_fairseq.pipeline.job import run_step
    from rsl_fairseq.pipeline.run_folder import RunFolder

    folder = RunFolder(run)
    steps = {each.name: each for each in folder.plan()}
    if name not in steps:
        raise UserError(f"{run} has no step {name}. `rsl status` lists its steps.")
    if not run_step(folder, steps[name]):
        raise typer.Exit(1)
