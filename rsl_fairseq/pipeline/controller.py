"""`rsl run`: check everything, find what is left to do, and have it done."""

import sys
from pathlib import Path

import yaml

from rsl_fairseq.config.experiment import RUN_ENTRIES, Experiment
from rsl_fairseq.config.loading import load
from rsl_fairseq.config.machine import Machine, visible_gpus
from rsl_fairseq.errors import UserError
from rsl_fairseq.pipeline import layout
from rsl_fairseq.pipeline.environment import describe_environment
from rsl_fairseq.pipeline.inputs import inspect_inputs
from rsl_fairseq.pipeline.locks import try_lock
from rsl_fairseq.pipeline.plan import make_plan, steps_until
from rsl_fairseq.pipeline.run_folder import RunFolder
from rsl_fairseq.pipeline.scheduling import schedule
from rsl_fairseq.pipeline.step import Step
from rsl_fairseq.storage import write_json, write_lines


class Controller:
    """Making one reads the config and all inputs, and writes nothing."""

    def __init__(self, config: Path, out: Path, machine: Machine) -> None:
        self.config, self.machine, self.folder = config, machine, RunFolder(out)
        self.experiment = load(Experiment, config)
        self._check_folder()
        self.steps = make_plan(self.experiment, machine, inspect_inputs(self.experiment.data))
        if self.experiment.data.mono_target:
            print("Note: none of these methods uses data.mono_target.", file=sys.stderr)

    def pending(self, until: str = "evaluate") -> list[Step]:
        return steps_until(until, self.experiment.rounds.count, self.folder.pending(self.steps))

    def run(self, until: str = "evaluate") -> None:
        folder, pending = self.folder, self.pending(until)
        if self.machine.gpus and self.machine.gpus > (visible := len(visible_gpus())):
            raise UserError(
                f"The machine file asks for {self.machine.gpus} GPUs, but {visible} are visible."
                " Lower `gpus`, or check CUDA_VISIBLE_DEVICES and nvidia-smi."
            )
        with try_lock(folder.lock_file("controller")) as lock:
            if lock is None:
                raise UserError(f"Another `rsl run` is at work in {folder.path}.")
            self._record()
            if pending:
                write_json(folder.path / layout.ENVIRONMENT, describe_environment(self.machine))
                schedule(folder, pending, self.machine)
            if left := folder.pending(pending):
                log = folder.path / layout.log_file(left[0].name)
                if not log.exists():
                    log = folder.path / layout.log_file("snakemake")
                raise UserError(
                    f"The step {left[0].name} did not finish; see {log}."
                    " Finished work is kept, and the same command resumes."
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
