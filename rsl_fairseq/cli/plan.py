"""`rsl plan`"""

import os
import sys

from rsl_fairseq.cli import options


def plan(config: options.Config, out: options.Out, machine: options.MachineFile = None) -> None:
    """Print a bash script that does the steps still to do, one by one, without Snakemake."""
    from rsl_fairseq.cli.checks.preflight import preflight
    from rsl_fairseq.experiment.execution.job import environment
    from rsl_fairseq.shell import command, flags, tool

    controller = options.open_controller(config, out, machine)
    preflight(controller.experiment, pending := controller.pending())
    places = flags(out=out.absolute(), machine=machine and machine.absolute(), until="start")
    lines = ["#!/usr/bin/env bash", "set -euo pipefail", "", "# Make the run folder."]
    lines += [command("rsl", "run", config.absolute(), *places), command("cd", out.absolute())]
    exported: dict[str, str] = {}
    for step in pending:
        lines += ["", f"# {step.name}"]
        if changed := [f"{x}={y}" for x, y in environment(step).items() if exported.get(x) != y]:
            lines.append(command("export", *changed))
        exported = environment(step)
        lines += [step.script, tool("done", step.name, step.key)]
    sys.stdout.buffer.write(os.fsencode("\n".join(lines) + "\n"))
