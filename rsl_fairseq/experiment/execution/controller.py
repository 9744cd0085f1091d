"""`rsl run`: check everything, find what is left to do, and have it done."""

import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import yaml

from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.config.coherence import RUN_ENTRIES
from rsl_fairseq.experiment.config.experiment import Experiment
from rsl_fairseq.experiment.config.loading import load
from rsl_fairseq.experiment.config.machine import Machine, visible_gpus
from rsl_fairseq.experiment.execution import slurm
from rsl_fairseq.experiment.execution.environment import describe_environment
from rsl_fairseq.experiment.execution.locks import try_lock
from rsl_fairseq.experiment.execution.run_folder import RunFolder
from rsl_fairseq.experiment.execution.scheduling import schedule
from rsl_fairseq.experiment.execution.stopping import worthwhile_rounds
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.inputs import inspect_inputs
from rsl_fairseq.experiment.planning.plan import make_plan, steps_until
from rsl_fairseq.experiment.planning.step import Step
from rsl_fairseq.storage import write_json, write_lines

Watcher = Callable[[RunFolder], AbstractContextManager[object]]
_FULL = 50 * 2**20  # bytes left


class Controller:
    """Making one reads the config and all inputs, and writes nothing."""

    def __init__(self, config: Path, out: Path, machine: Machine) -> None:
        self.config, self.machine, self.folder = config, machine, RunFolder(out)
        self.experiment = load(Experiment, config)
        self._check_folder()
        self.inputs = inspect_inputs(self.experiment)
        self._plan()

    def pending(self, until: str = "evaluate") -> list[Step]:
        pending = self.folder.pending(self.steps)
        return steps_until(until, self.experiment.rounds.count, self.steps, pending)

    def run(self, until: str = "evaluate", watch: Watcher = nullcontext) -> None:
        self._check_machine()
        with try_lock(self.folder.lock_file("controller")) as lock:
            if lock is None:
                raise UserError(f"Another `rsl run` is at work in {self.folder.path}.")
            self._record()
            wanted, rounds = {step.name for step in self.pending(until)}, self.experiment.rounds
            # Whether a round is wanted may depend on the one before it.
            gates = range(1, rounds.count) if rounds.min_gain is not None else ()
            with watch(self.folder):
                for gate in (*(f"m_step_{number}" for number in gates), "evaluate"):
                    self._execute([step for step in self.pending(gate) if step.name in wanted])
                    self._plan()
                    self.folder.save_plan(self.steps)

    def _plan(self) -> None:
        def plan(rounds: int) -> list[Step]:
            return make_plan(self.experiment, self.machine, self.inputs, rounds)

        self.steps = plan(count := self.experiment.rounds.count)
        if (fewer := worthwhile_rounds(self.experiment, self.folder, self.steps)) < count:
            self.steps = plan(fewer)

    def _execute(self, steps: list[Step]) -> None:
        folder = self.folder
        if steps:
            write_json(folder.path / layout.ENVIRONMENT, describe_environment(self.machine))
            schedule(folder, steps, self.machine)
        if left := folder.pending(steps):
            log = folder.path / layout.log_file(left[0].name)
            if not log.exists():
                log = folder.path / layout.log_file("snakemake")
            full = " The disk is full." * (shutil.disk_usage(folder.path).free < _FULL)
            raise UserError(
                f"The step {left[0].name} did not finish; see {log}.{full}"
                " Finished work is kept, and the same command resumes."
            )

    def _check_machine(self) -> None:
        if self.machine.slurm:
            slurm.check_available()
        elif self.machine.gpus and self.machine.gpus > (visible := len(visible_gpus())):
            raise UserError(
                f"The machine file asks for {self.machine.gpus} GPUs, but {visible} are visible."
                " Lower `gpus`, or check CUDA_VISIBLE_DEVICES and nvidia-smi."
            )

    def _check_folder(self) -> None:
        path = self.folder.path
        if path.is_file():
            raise UserError(f"--out {path} is a file, not a folder.")
        if (path / layout.PLAN).exists():
            self.folder.plan()  # Refuses the folder of a newer release.
            return
        for name in (*RUN_ENTRIES, *self.experiment.methods):
            if (path / name).exists():
                raise UserError(
                    f"{path} is not a run folder, and a run would write over its {name}."
                    " Give --out a new folder."
                )

    def _record(self) -> None:
        self.folder.save_plan(self.steps)
        copy = self.folder.path / layout.CONFIG
        if copy != self.config.resolve():
            settings = self.experiment.model_dump(mode="json", exclude_unset=True)
            write_lines(
                copy, [yaml.safe_dump(settings, sort_keys=False, allow_unicode=True).strip()]
            )
