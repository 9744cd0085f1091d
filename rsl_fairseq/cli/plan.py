"""`rsl plan`"""

import os
import sys

from rsl_fairseq.cli import options
from rsl_fairseq.cli.run import Retrain
from rsl_fairseq.shell import command, flags, tool

_BEGIN = """
# Succeeds if a step is still to do. Its key depends on its inputs, so it is known only now.
begin() {
  keys=$(rsl tool begin "$@") || exit
  export RSL_KEY=${keys% *} RSL_SETUP=${keys#* }
  [ -n "$keys" ]
}"""


def plan(
    config: options.Config,
    out: options.Out,
    machine: options.MachineFile = None,
    retrain: Retrain = False,
) -> None:
    """Print a bash script that does the steps still to do, one by one, without Snakemake."""
    from rsl_fairseq.cli.checks.preflight import preflight
    from rsl_fairseq.experiment.execution.job import environment

    controller = options.open_controller(config, out, machine)
    preflight(controller.experiment, pending := controller.pending(gate := controller.next_gate()))
    places = flags(out=out.absolute(), machine=machine and machine.absolute(), retrain=retrain)
    lines = ["#!/usr/bin/env bash", "set -euo pipefail", _BEGIN, "", "# Make the run folder."]
    lines += [command("rsl", "run", config.absolute(), *places, "--until", "start")]
    lines += [
        command("cd", out.absolute()),
        'umask "$(printf %o $((8#$(umask) | 8#77 & ~8#$(stat -c %a .))))"',
    ]
    exported: dict[str, str] = {}
    for step in pending:
        lines.append("")
        if changed := [f"{x}={y}" for x, y in environment(step).items() if exported.get(x) != y]:
            lines.append(command("export", *changed))
        exported = environment(step)
        lines += [f"if {command('begin', step.name, step.version)}; then", step.script]
        lines += [tool("done", step.name, step.version), "fi"]
    if gate != "evaluate":
        lines += ["", "# Dev scores now decide the further steps."]
        lines.append(f"{command('rsl', 'plan', config.absolute(), *places)} | bash")
    sys.stdout.buffer.write(os.fsencode("\n".join(lines) + "\n"))
