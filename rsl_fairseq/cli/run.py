"""`rsl run`"""

from typing import Annotated

import typer

from rsl_fairseq.cli import options
from rsl_fairseq.cli.report import report


def run(
    config: options.Config,
    out: options.Out,
    machine: options.MachineFile = None,
    until: Annotated[
        str,
        typer.Option(
            help="The last stage to run: start, prepare, base, e_step_N, m_step_N, rounds or"
            " evaluate. Without _N, the first unfinished round."
        ),
    ] = "evaluate",
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the steps that would run, and why.")
    ] = False,
) -> None:
    """Run an experiment. The same command resumes it."""
    controller = options.open_controller(config, out, machine)
    pending = controller.pending(until)
    for step in pending if dry_run else ():
        print(f"{step.name}: {controller.folder.why_pending(step)}")
    print(f"{len(pending)} of {len(controller.steps)} steps to run.", flush=True)
    if dry_run:
        return
    from rsl_fairseq.cli.checks.preflight import preflight
    from rsl_fairseq.experiment.reporting.watching import watching

    preflight(controller.experiment, pending)
    controller.run(until, watching)
    if until == "evaluate":
        print()
        report(out)
