"""`rsl run`"""

from typing import TYPE_CHECKING, Annotated

import typer

from rsl_fairseq.cli import options
from rsl_fairseq.cli.report import report
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.shell import command

if TYPE_CHECKING:
    from rsl_fairseq.experiment.execution.controller import Controller

Retrain = Annotated[
    bool,
    typer.Option(
        "--retrain", help="Allow redoing over ten minutes of finished training or labels."
    ),
]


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
        bool,
        typer.Option("--dry-run", help="Print the steps that will or may run, and why. Run none."),
    ] = False,
    retrain: Retrain = False,
) -> None:
    """Run an experiment: train, label, tune and score. The same command resumes it."""
    controller = options.open_controller(config, out, machine)
    pending, statuses = controller.pending(until), controller.foreseen(until)
    if dry_run:
        for name, status in statuses.items():
            print(f"{name}: {status.state}: {status.reason}")
    unsure = sum(status.state == "may run" for status in statuses.values())
    more = f" {unsure} more may run, if what they read changes." if unsure else ""
    print(f"{len(statuses) - unsure} of {len(controller.steps)} steps to run.{more}", flush=True)
    if dry_run:
        if any(work.models for step in pending for work in step.work):
            from rsl_fairseq.cli.checks.costs.table import costs_table

            print(f"\n{costs_table(controller, pending).render('markdown')}")
        if (gate := controller.next_gate(controller.stage(until))) != controller.stage(until):
            print(f"Dev scores at the end of the stage {gate} may change the steps after it.")
        return
    run_until(controller, until, retrain)
    if until == "evaluate":
        print()
        report([out])
        best = command(out / layout.BEST)
        print(f"\nThe model is {best}. To translate a file with it:")
        print(f"  rsl translate {best} <source.txt >translation.txt")


def run_until(controller: "Controller", until: str, retrain: bool) -> None:
    """Make the checks that need torch, then run the pending steps while showing their progress."""
    from rsl_fairseq.cli.checks.costs.disk import check_disk
    from rsl_fairseq.cli.checks.preflight import preflight
    from rsl_fairseq.experiment.execution.interruption import Interrupted
    from rsl_fairseq.experiment.reporting.watching import watching

    check_disk(controller, pending := controller.pending(until))
    preflight(controller, pending)
    try:
        controller.run(until, watching, retrain)
    except Interrupted as stop:
        typer.echo("Stopped. Finished work is kept, and the same command resumes.", err=True)
        raise typer.Exit(stop.status) from None
