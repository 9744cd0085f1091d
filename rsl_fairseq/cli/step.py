"""`rsl step`, which is what Snakemake starts."""

from pathlib import Path

import typer


def step(run: Path, name: str, version: str, allocated: bool = False, share: int = 1) -> None:
    """Run one step of a run folder, unless it is done."""
    from rsl_fairseq.experiment.execution.job import find_step, run_step
    from rsl_fairseq.experiment.execution.run_folder import RunFolder

    folder = RunFolder(run)
    if not run_step(folder, find_step(folder, name, version), allocated, share):
        raise typer.Exit(1)
