"""`rsl step`, which is what Snakemake starts."""

from pathlib import Path

import typer


def step(run: Path, name: str, key: str, allocated: bool = False) -> None:
    """Run one step of a run folder, unless it is done."""
    from rsl_fairseq.experiment.execution.job import run_step
    from rsl_fairseq.experiment.execution.run_folder import RunFolder

    folder = RunFolder(run)
    if not run_step(folder, folder.step(name, key), allocated):
        raise typer.Exit(1)
