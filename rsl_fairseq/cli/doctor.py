"""`rsl doctor`"""

import shutil
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from rsl_fairseq.cli import options
from rsl_fairseq.errors import UserError


def doctor(
    full: Annotated[
        bool,
        typer.Option(
            "--full",
            help="Also train, kill, resume and search with each architecture, as jobs of the"
            " machine file, and check file locks. It takes a few minutes.",
        ),
    ] = False,
    machine: options.MachineFile = None,
    out: Annotated[
        Path | None,
        typer.Option(
            help="A folder on the file system of your runs; by default this one. The checks work"
            " in a new folder inside it, which stays only if one fails."
        ),
    ] = None,
) -> None:
    """Check the installation and the GPUs, and with --full try a machine before a long run."""
    if not full and (machine or out):
        raise UserError("--machine and --out need --full.")
    healthy = _try_machine(machine, out or Path()) if full else _check_installation()
    raise typer.Exit(0 if healthy else 1)


def _check_installation() -> bool:
    from rsl_fairseq.cli.checks.installation import findings

    healthy = True
    for good, text in findings():
        print(f"{'ok' if good else 'FAULT':6}{text}", flush=True)
        healthy &= good
    return healthy


def _try_machine(machine_file: Path | None, out: Path) -> bool:
    from rsl_fairseq.cli.checks.trial.running import results_table, run_trial
    from rsl_fairseq.cli.checks.trial.steps import trial_steps
    from rsl_fairseq.experiment.execution.interruption import Interrupted
    from rsl_fairseq.experiment.execution.scheduling import check_machine
    from rsl_fairseq.experiment.planning.layout import EVENTS

    machine = options.machine_of(machine_file)
    check_machine(machine, trial_steps(machine))
    out.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="rsl-doctor-", dir=out)).resolve()
    typer.echo(f"This takes a few minutes. {folder / EVENTS} shows the progress.", err=True)
    try:
        results = run_trial(machine, folder)
    except Interrupted as stop:
        typer.echo(f"Stopped. The logs are in {folder}.", err=True)
        raise typer.Exit(stop.status) from None
    print(results_table(machine, results).render("markdown"))
    if healthy := all(result.verdict == "ok" for result in results):
        shutil.rmtree(folder, ignore_errors=True)
    else:
        print(f"The logs are in {folder}.")
    return healthy
