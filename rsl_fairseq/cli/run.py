"""`rsl run`"""

from pathlib import Path
from typing import Annotated

import typer

from rsl_fairseq.cli.report import report


def run(
    config: Annotated[Path, typer.Argument(help="The experiment's YAML file.")],
    out: Annotated[Path, typer.Option(help="The run folder.")],
    machine: Annotated[
        Path | None, typer.Option(help="A machine file. Without one: all GPUs, or all cores.")
    ] = None,
    until: Annotated[
        str,
        typer.Option(
            help="The last stage to run: prepare, base, e_step_N, m_step_N, rounds or evaluate."
            " Without _N, the first unfinished round."
        ),
    ] = "evaluate",
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the steps that would run, and their commands.")
    ] = False,
) -> None:
    """Run an experiment. The same command resumes it."""
    from rsl_fairseq.config.loading import load
    from rsl_fairseq.config.machine import Machine, this_machine
    from rsl_fairseq.pipeline.controller import Controller

    controller = Controller(config, out, load(Machine, machine) if machine else this_machine())
    pending = controller.pending(until)
    if dry_run:
        for step in pending:
            print(f"# {step.name}\n{step.script}\n")
    print(f"{len(pending)} of {len(controller.steps)} steps to run.", flush=True)
    if not dry_run:
        controller.run(until)
        if until == "evaluate":
            print()
            report(out)
