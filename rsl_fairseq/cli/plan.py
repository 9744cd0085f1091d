"""`rsl plan`"""

import os
import sys

from rsl_fairseq.cli import options
from rsl_fairseq.cli.run import Retrain
from rsl_fairseq.errors import UserError
from rsl_fairseq.shell import command, flags


def plan(
    config: options.Config,
    out: options.Out,
    machine: options.MachineFile = None,
    retrain: Retrain = False,
) -> None:
    """Print a bash script that does the steps to do on all GPUs and cores, without Snakemake."""
    from rsl_fairseq.cli.checks.costs.disk import check_disk
    from rsl_fairseq.cli.checks.preflight import preflight
    from rsl_fairseq.experiment.execution.bash_script import bash_script

    controller = options.open_controller(config, out, machine)
    if controller.machine.slurm:
        raise UserError(
            f"{machine} names Slurm, but the script runs on one machine. Use `rsl run`, or give"
            " the machine file of one node and submit the script as one job."
        )
    check_disk(controller, controller.pending())
    preflight(controller, pending := controller.pending(gate := controller.next_gate()))
    places = flags(out=out.absolute(), machine=machine and machine.absolute(), retrain=retrain)
    script = bash_script(
        controller.folder,
        pending,
        controller.machine,
        start=command("rsl", "run", config.absolute(), *places, "--until", "start"),
        replan=command("rsl", "plan", config.absolute(), *places),
        whole=gate == "evaluate",
    )
    sys.stdout.buffer.write(os.fsencode(script))
