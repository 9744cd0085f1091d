"""The disk space that steps need, and refusing a run that would not fit."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from heapq import nlargest
from pathlib import Path

from rsl_fairseq.cli.checks.costs.sizes import shape, vocabulary_size, weights
from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.config.experiment import Experiment
from rsl_fairseq.experiment.config.machine import Machine
from rsl_fairseq.experiment.execution.controller import Controller
from rsl_fairseq.experiment.planning.inputs import Inputs
from rsl_fairseq.experiment.planning.step import Step
from rsl_fairseq.experiment.planning.work import Work
from rsl_fairseq.text.language.codes import script

_BYTES_PER_STEP = 30_000  # for its log and its record
# Stored text is plain, in ids or gzipped. This is the mean of those forms, in bytes of plain text.
_STORED_SHARE = 0.85


class Disk:
    """Estimates the disk space of a run's steps."""

    def __init__(self, experiment: Experiment, inputs: Inputs, machine: Machine) -> None:
        self._experiment, self._inputs, self._machine = experiment, inputs, machine
        self._vocabulary = vocabulary_size(experiment, inputs)

    def kept(self, steps: Sequence[Step]) -> float:
        """Return the bytes that these steps leave behind."""
        stored = sum(self._one_copy(work) * work.copies for step in steps for work in step.work)
        return stored + _BYTES_PER_STEP * len(steps)

    def temporary(self, steps: Sequence[Step]) -> float:
        """Return the bytes of the checkpoints that trainings hold only while they run."""
        checkpoints = 2 + max(x.schedule.average for _, x in self._experiment.trainings())
        at_once = slots(self._machine) // self._machine.gpus_per_training
        largest = nlargest(at_once, (self._one_copy(step.work[0]) for step in steps if step.phases))
        return 3 * checkpoints * sum(largest)  # Each has the weights and Adam's two moments.

    def _one_copy(self, work: Work) -> float:
        if work.kind == "train":
            model = shape(work.models[0])
            return 4 * weights(model, self._vocabulary, self._experiment.text.joint)
        contents = self._inputs.contents(work.split)
        line = sum(x.characters for x in contents) / max(sum(x.counts["kept"] for x in contents), 1)
        character_bytes = max(1 if script(x) == "Latn" else 2.5 for x in self._experiment.pair)
        return work.amount * line * character_bytes * _STORED_SHARE


def check_disk(controller: Controller, pending: Sequence[Step]) -> None:
    """Raise a `UserError` if the disk cannot hold the outputs of the steps that will run."""
    run, statuses = controller.folder.path, controller.statuses
    steps, written = [], 0
    for step in pending:
        status = statuses[step.name]
        # A step with a record has its outputs on the disk, unless `rsl clean` has freed them.
        if status.state == "will run" and (status.freed or not status.record):
            steps.append(step)
            for folder in step.checkpoint_folders(status.key) if status.key else ():
                written += _bytes_in(run / folder)  # An interrupted training needs so much less.
    disk = Disk(controller.experiment, controller.inputs, controller.machine)
    free = shutil.disk_usage(next(x for x in (run, *run.parents) if x.exists())).free
    if (needed := disk.kept(steps) + disk.temporary(steps) - written) > free:
        raise UserError(
            f"The steps to run need about {size(needed)}, but the disk of {run} has {size(free)}"
            " free. Give --out another disk, free space with `rsl clean`, or do fewer stages at"
            " once with --until."
        )


def _bytes_in(folder: Path) -> int:
    total = 0
    for file in folder.glob("*"):
        with suppress(FileNotFoundError):  # A job from an earlier start may be pruning them.
            total += file.stat().st_size
    return total


def slots(machine: Machine) -> int:
    """Return how many jobs of one device can run at once."""
    if machine.gpus:
        return machine.gpus * machine.jobs_per_gpu
    return machine.slurm.jobs if machine.slurm else max(machine.cores // machine.threads_per_job, 1)


def size(count: float) -> str:
    """Return a number of bytes as people write it."""
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:,.0f} MB"
