"""The disk space that steps need, and refusing a run that would not fit."""

import shutil
from collections.abc import Sequence

from rsl_fairseq.cli.checks.costs.sizes import shape, vocabulary_size, weights
from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.config.experiment import Experiment
from rsl_fairseq.experiment.config.machine import Machine
from rsl_fairseq.experiment.execution.controller import Controller
from rsl_fairseq.experiment.planning.inputs import Inputs
from rsl_fairseq.experiment.planning.step import Step
from rsl_fairseq.experiment.planning.work import Work
from rsl_fairseq.text.language.codes import script

_BYTES_A_STEP = 30_000  # for its log and its record
# Stored text is plain, in ids or gzipped. This is the mean of those forms, in bytes of plain text.
_STORED_SHARE = 0.85


class Disk:
    def __init__(self, experiment: Experiment, inputs: Inputs, machine: Machine) -> None:
        self._experiment, self._inputs, self._machine = experiment, inputs, machine
        self._vocabulary = vocabulary_size(experiment, inputs)
        self._weights: dict[str, int] = {}

    def kept(self, steps: Sequence[Step]) -> float:
        """Return the bytes that these steps leave behind."""
        stored = sum(self._one_copy(work) * work.copies for step in steps for work in step.work)
        return stored + _BYTES_A_STEP * len(steps)

    def passing(self, steps: Sequence[Step]) -> float:
        """Return the bytes of the checkpoints that trainings hold only while they run."""
        most = max(schedule.average for *_, schedule in self._experiment.trainings())
        sizes = sorted(
            (self._one_copy(step.work[0]) for step in steps if step.phases), reverse=True
        )
        return (
            3 * (most + 2) * sum(sizes[: slots(self._machine) // self._machine.gpus_per_training])
        )

    def _one_copy(self, work: Work) -> float:
        if work.kind == "train":
            if (key := repr(model := work.models[0])) not in self._weights:
                found, joint = (
                    shape(model, self._experiment.training.flags),
                    self._experiment.text.joint,
                )
                self._weights[key] = weights(found, self._vocabulary, joint)
            return 4 * self._weights[key]
        contents = self._inputs.contents(work.split)
        line = sum(x.characters for x in contents) / max(sum(x.rows for x in contents), 1)
        width = max(1 if script(x) == "Latn" else 2.5 for x in self._experiment.pair)
        return work.amount * line * width * _STORED_SHARE


def check_disk(controller: Controller, pending: Sequence[Step]) -> None:
    """Raise a `UserError` if the disk cannot hold the outputs of the steps that will run."""
    steps = [step for step in pending if controller.statuses[step.name].state == "will run"]
    disk, run = (
        Disk(controller.experiment, controller.inputs, controller.machine),
        controller.folder.path,
    )
    free = shutil.disk_usage(next(x for x in (run, *run.parents) if x.exists())).free
    if (needed := disk.kept(steps) + disk.passing(steps)) > free:
        raise UserError(
            f"The steps to run need about {size(needed)}, but the disk of {run} has {size(free)}"
            " free. Give --out another disk, free space with `rsl clean`, or do fewer stages at"
            " once with --until."
        )


def slots(machine: Machine) -> int:
    """Return how many jobs of one device can run at once."""
    if machine.gpus:
        return machine.gpus * machine.jobs_per_gpu
    return machine.slurm.jobs if machine.slurm else max(machine.cores // machine.threads_per_job, 1)


def size(count: float) -> str:
    """Return a number of bytes as people write it."""
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:,.0f} MB"
