"""Running the trial's checks side by side, and the table of their results."""

import platform
import re
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from rsl_fairseq import __version__
from rsl_fairseq.cli.checks.trial.steps import FLOCK, trial_steps, write_data
from rsl_fairseq.cli.checks.trial.tools import HELD_LOCK
from rsl_fairseq.experiment.config.machine import Machine
from rsl_fairseq.experiment.execution.locks import try_lock
from rsl_fairseq.experiment.execution.run_folder import RunFolder
from rsl_fairseq.experiment.execution.scheduling import schedule
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.step import Step
from rsl_fairseq.experiment.reporting.tables import Table

_ERROR = re.compile(r"(Error|Exception|error):")


class Result(NamedTuple):
    """One row of the table. `verdict` is `ok`, `FAULT` or `skipped`."""

    check: str
    verdict: str
    detail: str
    seconds: str = ""


def run_trial(machine: Machine, folder: Path) -> list[Result]:
    """Run all checks as jobs in the empty `folder`, and return their results."""
    if machine.slurm:  # A check that fails would fail again.
        once = machine.slurm.model_copy(update={"retries": 0})
        machine = machine.model_copy(update={"slurm": once})
    run, steps = RunFolder(folder), trial_steps(machine)
    write_data(folder, machine.gpus_per_training)
    run.save_plan(steps)
    with ExitStack() as stack:
        try:
            stack.enter_context(try_lock(folder / HELD_LOCK))
        except OSError as error:
            return [Result(FLOCK, "FAULT", f"No file in {folder} can be locked: {error}")]
        schedule(run, steps, machine)
    statuses, results = run.survey(steps), []
    for step in steps:
        if (status := statuses[step.name]).done:
            seen = (folder / step.outputs[0]).read_text(encoding="utf-8")
            results.append(Result(step.name, "ok", seen, f"{status.usage['seconds']:.0f}"))
        elif failed := [name for name in step.after if not statuses[name].done]:
            results.append(Result(step.name, "skipped", f"It needs {failed[0]}."))
        else:
            results.append(Result(step.name, "FAULT", _cause(folder, step)))
    return results


def results_table(machine: Machine, results: list[Result]) -> Table:
    """Return the results, with the versions and the settings that a bug report needs."""
    rows = [[" ".join(cell.split()).replace("|", r"\|") for cell in row] for row in results]
    notes = [
        f"rsl_fairseq {__version__}, Python {platform.python_version()}, {platform.platform()}.",
        f"Machine: `{machine.model_dump_json(exclude_none=True)}`",
    ]
    return Table("rsl doctor --full", ["Check", "Result", "Detail", "Seconds"], rows, 3, notes)


def _cause(folder: Path, step: Step) -> str:
    """The last error in the step's log, or if it never started, the first in the scheduler's."""
    started = (folder / layout.log_file(step.name)).exists()
    log = layout.log_file(step.name if started else "snakemake")
    text = (folder / log).read_text(encoding="utf-8", errors="replace")
    lines = [line for line in text.splitlines() if line.strip() and line[0] != "+"]  # bash's trace
    errors = [at for at, line in enumerate(lines) if _ERROR.search(line)] or [len(lines) - 1]
    shown = lines[errors[-1] :][:1] if started else ["It did not start.", *lines[errors[0] :][:2]]
    return f"{' '.join(shown).removeprefix('Error: ')[:400]} See {log}."
