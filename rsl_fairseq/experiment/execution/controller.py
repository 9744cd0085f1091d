"""`rsl run`: check everything, find what is left to do, and have it done."""

import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

import yaml

from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.config.coherence import RUN_ENTRIES, idle_settings
from rsl_fairseq.experiment.config.defaults import as_in_release_1, completed
from rsl_fairseq.experiment.config.experiment import Experiment
from rsl_fairseq.experiment.config.loading import load
from rsl_fairseq.experiment.config.machine import Machine
from rsl_fairseq.experiment.execution.choices import choose, gates
from rsl_fairseq.experiment.execution.environment import describe_environment
from rsl_fairseq.experiment.execution.inspection import Inspection
from rsl_fairseq.experiment.execution.job import log_ending
from rsl_fairseq.experiment.execution.migration import migrate
from rsl_fairseq.experiment.execution.mirror import mirrored
from rsl_fairseq.experiment.execution.release_1 import is_release_1
from rsl_fairseq.experiment.execution.retraining import refuse_costly_retraining
from rsl_fairseq.experiment.execution.run_folder import RunFolder, Status
from rsl_fairseq.experiment.execution.scheduling import check_machine, schedule
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.outside_files import (
    check_model_folders,
    check_outside_teachers,
    outside_files,
)
from rsl_fairseq.experiment.planning.plan import (
    Choices,
    make_plan,
    named_stage,
    stages,
    steps_until,
)
from rsl_fairseq.experiment.planning.planner import Planner
from rsl_fairseq.experiment.planning.step import Step
from rsl_fairseq.privacy import as_private_as, restrict
from rsl_fairseq.storage import write_json, write_lines

Watcher = Callable[[RunFolder], AbstractContextManager[object]]
_FULL = 50 * 2**20  # bytes left
_REVERSE_MODEL = {f"{layout.REVERSE}/{name}" for name in ("train", "import", "calibrate")}
_DIVERGED = re.compile("FloatingPointError|diverged")


class Controller:
    """Making one reads the config and any inputs that have changed, and writes nothing.

    `steps` is the plan, and `statuses` where each step stood when it was last made.
    """

    def __init__(self, config: Path, out: Path, machine: Machine) -> None:
        self.config, self.machine, self.folder = config, machine, RunFolder(out)
        self.experiment = load(Experiment, config)
        self._check_folder()
        check_model_folders(self.experiment, self.folder.path)
        self._inspection = Inspection(self.folder.path)
        self.inputs = self._inspection.inputs(self.experiment)
        check_outside_teachers(self.experiment, self.inputs)
        with self._as_migrated() as folder:
            if (folder.path / layout.OWN_DEFAULTS).exists():
                self.experiment = as_in_release_1(self.experiment)
            else:
                lines = {name: content.rows for name, content in self.inputs.training.items()}
                self.experiment = completed(self.experiment, lines)
            if problem := next(idle_settings(self.experiment), None):
                raise UserError(f"{config} has errors:\n  {problem}")
            self._plan(folder)

    def stage(self, until: str) -> str:
        """Return the stage that `--until` means now."""
        pending = [step for step in self.steps if not self.statuses[step.name].done]
        return named_stage(until, self.experiment.rounds.count, pending)

    def pending(self, until: str = "evaluate") -> list[Step]:
        """Return the steps that will or may run, up to and including a stage."""
        steps = steps_until(self.stage(until), self.experiment.rounds.count, self.steps)
        return [step for step in steps if not self.statuses[step.name].done]

    def next_gate(self, stage: str = "evaluate") -> str:
        """Return the last stage, up to `stage`, whose steps no open choice on dev can change."""
        order = stages(self.experiment.rounds.count)
        earlier = (x for x in gates(self.experiment) if order.index(x) < order.index(stage))
        return next((gate for gate in earlier if self.pending(gate)), stage)

    def run(
        self, until: str = "evaluate", watch: Watcher = nullcontext, retrain: bool = False
    ) -> None:
        """Run the pending steps. Redoing much finished base training needs `retrain`."""
        check_machine(self.machine, self.pending())
        folder, stage = self.folder, self.stage(until)
        restrict(folder.path, outside_files(self.experiment, self.inputs))
        with as_private_as([folder.path], folder.path), folder.controlled():
            if is_release_1(folder.path):
                migrate(folder)
            if not retrain and (folder.path / layout.PLAN).exists():
                refuse_costly_retraining(folder, self.steps, self.machine)
            self._record()
            with watch(folder):
                while self.pending(stage):
                    self._execute(self._next_steps(stage))

    def _next_steps(self, stage: str) -> list[Step]:
        # Most steps that may run need not once the data is known, and a cluster's queue is slow.
        unsure = any(status.state == "may run" for status in self.statuses.values())
        if unsure and self.pending("prepare"):
            return self.pending("prepare")
        wanted = {step.name for step in self.pending(self.next_gate(stage))}
        wanted |= _REVERSE_MODEL  # No choice changes it, so it need not wait for one.
        return [step for step in self.pending(stage) if step.name in wanted]

    def _plan(self, folder: RunFolder, restore: bool = False) -> None:
        experiment = self.experiment
        choices, planned = Choices(experiment.rounds.count, list(experiment.models)), None
        while choices != planned:
            planner = Planner(experiment, self.machine, self.inputs, self._inspection.digest)
            self.steps, planned = make_plan(planner, choices), choices
            self.statuses: dict[str, Status] = folder.survey(self.steps, restore)
            if gates(experiment):
                choices = choose(experiment, folder.path, self.statuses)

    def _execute(self, steps: list[Step]) -> None:
        folder, tried = self.folder, {step.name for step in steps}
        finished = {name for name, status in self.statuses.items() if status.done}
        remade = self._remade()
        write_json(folder.path / layout.ENVIRONMENT, describe_environment(self.machine))
        schedule(folder, steps, self.machine)
        self._plan(folder, restore=True)
        folder.save_plan(self.steps)
        left = [step for step in self.steps if not self.statuses[step.name].done]
        # A job that finds an input damaged or freed leaves that input's step to be done again.
        if not any(step.name in finished for step in left) and self._remade() <= remade:
            for step in (step for step in left if step.name in tried):
                raise self._failure(step)

    def _remade(self) -> set[str]:
        """The steps that must run only because their freed outputs are wanted."""
        return {name for name, x in self.statuses.items() if x.freed and x.state == "will run"}

    def _failure(self, step: Step) -> UserError:
        run, advice = self.folder.path, "Finished work is kept, and the same command resumes."
        if not (log := run / layout.log_file(step.name)).exists():
            log = run / layout.log_file("snakemake")
        elif any(map(_DIVERGED.search, log_ending(self.folder, step))):
            advice = (
                "A model has diverged, and would again. Lower its `learning_rate`, or take it out"
                " of the config. Other finished work is kept."
            )
        full = " The disk is full." * (shutil.disk_usage(run).free < _FULL)
        return UserError(f"The step {step.name} did not finish; see {log}.{full} {advice}")

    @contextmanager
    def _as_migrated(self) -> Iterator[RunFolder]:
        if not is_release_1(self.folder.path):
            yield self.folder
            return
        with mirrored(self.folder.path) as path:
            migrate(mirror := RunFolder(path))
            yield mirror

    def _check_folder(self) -> None:
        path = self.folder.path
        if path.is_file():
            raise UserError(f"--out {path} is a file, not a folder.")
        if (path / layout.PLAN).exists():
            if not is_release_1(path):
                self.folder.plan()  # Refuses the folder of a newer release.
            return
        for name in (*RUN_ENTRIES, *self.experiment.methods):
            if (path / name).exists():
                raise UserError(
                    f"{path} is not a run folder, and a run would write over its {name}."
                    " Give --out a new folder."
                )

    def _record(self) -> None:
        self._plan(self.folder, restore=True)
        self.folder.save_plan(self.steps)
        self._inspection.save()
        copy = self.folder.path / layout.CONFIG
        if copy != self.config.resolve():
            settings = self.experiment.model_dump(mode="json", exclude_unset=True)
            write_lines(
                copy, [yaml.safe_dump(settings, sort_keys=False, allow_unicode=True).strip()]
            )
