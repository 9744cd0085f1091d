"""`rsl run`: check everything, find what is left to do, and have it done."""

import re
import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.config.coherence import RUN_ENTRIES
from rsl_fairseq.experiment.config.loading import write_yaml
from rsl_fairseq.experiment.config.machine import Machine
from rsl_fairseq.experiment.config.resolving import resolve
from rsl_fairseq.experiment.execution.choices import choose, gates, require_teachers
from rsl_fairseq.experiment.execution.environment import describe_environment
from rsl_fairseq.experiment.execution.inspection import Inspection
from rsl_fairseq.experiment.execution.job import log_ending
from rsl_fairseq.experiment.execution.migration.readers import open_run
from rsl_fairseq.experiment.execution.migration.upgrading import as_upgraded, read_settings, upgrade
from rsl_fairseq.experiment.execution.retraining import allow_retraining, refuse_costly_retraining
from rsl_fairseq.experiment.execution.run_folder import RunFolder, Status, foreseen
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
from rsl_fairseq.storage import write_json

Watcher = Callable[[RunFolder], AbstractContextManager[object]]
_FULL = 50 * 2**20  # bytes left
_TOOLS_ERROR = re.compile(r"^Error: (.*(?:\n[^+].*)*)\Z", re.MULTILINE)  # with no command after it
_DIVERGED = re.compile("FloatingPointError|diverged")


class Controller:
    """Making one reads the config and any inputs that have changed, and writes nothing.

    `steps` is the plan, and `statuses` where each step stood when it was last made.
    """

    def __init__(self, config: Path, out: Path, machine: Machine) -> None:
        self.config, self.machine, self.folder = config, machine, RunFolder(out)
        if (self.folder.path / layout.PLAN).exists():
            open_run(self.folder.path).plan()  # Refuses the folder of a newer release.
        settings, self._defaults = read_settings(config, self.folder)
        self.experiment = resolve(settings, None, self._defaults, config)
        self._check_folder()
        check_model_folders(self.experiment, self.folder.path)
        self._inspection = Inspection(self.folder.path)
        self.inputs = self._inspection.inputs(self.experiment).sampled(settings.data.mono_sample)
        check_outside_teachers(self.experiment, self.inputs)
        self.experiment = resolve(settings, self.inputs.sizes(), self._defaults, config)
        with as_upgraded(self.folder, self._defaults) as folder:
            self._plan(folder)

    def stage(self, until: str) -> str:
        """Return the stage that `--until` means now."""
        pending = [step for step in self.steps if not self.statuses[step.name].done]
        return named_stage(until, self.experiment.rounds, pending)

    def pending(self, until: str = "evaluate") -> list[Step]:
        """Return the steps that will or may run, up to and including a stage."""
        return [step for step in self._until(until) if not self.statuses[step.name].done]

    def foreseen(self, until: str) -> dict[str, Status]:
        """Return the statuses of those steps, and of any that a remade freed file may affect."""
        steps = self._until(until)
        statuses = foreseen(steps, self.statuses)
        return {x.name: statuses[x.name] for x in steps if not statuses[x.name].done}

    def next_gate(self, stage: str = "evaluate") -> str:
        """Return the last stage, up to `stage`, whose steps no open choice on dev can change."""
        order = stages(self.experiment.rounds)
        earlier = (x for x in gates(self.experiment) if order.index(x) < order.index(stage))
        return next((gate for gate in earlier if self.pending(gate)), stage)

    def run(
        self, until: str = "evaluate", watch: Watcher = nullcontext, retrain: bool = False
    ) -> None:
        """Run the pending steps. Redoing much finished work needs `retrain`."""
        check_machine(self.machine, self.pending())
        folder, stage = self.folder, self.stage(until)
        restrict(folder.path, outside_files(self.experiment, self.inputs))
        with as_private_as([folder.path], folder.path), folder.controlled():
            upgrade(folder, self._defaults)
            # The script of `rsl plan` goes on from `start` without a controller.
            self._guard("evaluate" if stage == "start" else stage, retrain, self.machine)
            self._record()
            with watch(folder):
                while self.pending(stage):
                    if not self.pending("base"):
                        require_teachers(self.experiment, folder.path, self._choices)
                    self._execute(self._next_steps(stage))
                    self._guard(stage, retrain, None)

    def _until(self, until: str) -> list[Step]:
        return steps_until(self.stage(until), self.experiment.rounds, self.steps)

    def _guard(self, stage: str, retrain: bool, machine: Machine | None) -> None:
        if retrain:
            allow_retraining(self.folder, self.steps)
        elif self.pending(stage):
            refuse_costly_retraining(self.folder, self.steps, self._until(stage), machine)

    def _next_steps(self, stage: str) -> list[Step]:
        # Most steps that may run need not once the data is known, and a cluster's queue is slow.
        unsure = any(status.state == "may run" for status in self.statuses.values())
        if unsure and self.pending("prepare"):
            return self.pending("prepare")
        # The base models come first, since their dev scores say whether they can teach.
        gate = "base" if self.pending("base") else self.next_gate(stage)
        wanted = {step.name for step in self.pending(gate)}
        wanted |= layout.REVERSE_MODEL_STEPS  # No choice changes it, so it need not wait for one.
        return [step for step in self.pending(stage) if step.name in wanted]

    def _plan(self, folder: RunFolder, restore: bool = False) -> None:
        experiment, tried = self.experiment, []
        self._choices = Choices.open(experiment)
        while self._choices not in tried:
            tried.append(self._choices)
            planner = Planner(experiment, self.machine, self.inputs, self._inspection.digest)
            self.steps = make_plan(planner, self._choices)
            self.statuses: dict[str, Status] = folder.survey(self.steps, restore)
            self._choices = choose(experiment, folder.path, self.steps, self.statuses)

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
        elif message := _TOOLS_ERROR.search("\n".join(log_ending(self.folder, step, 40))):
            advice = f"Finished work is kept. It said:\n{message[1]}"
        elif any(map(_DIVERGED.search, log_ending(self.folder, step))):
            advice = (
                "A model has diverged, and would again. Lower its `learning_rate`, or take it out"
                " of the config. Other finished work is kept."
            )
        if shutil.disk_usage(run).free < _FULL:
            advice = f"The disk is full. {advice}"
        return UserError(f"The step {step.name} did not finish; see {log}. {advice}")

    def _check_folder(self) -> None:
        path = self.folder.path
        if path.is_file():
            raise UserError(f"--out {path} is a file, not a folder.")
        if (path / layout.PLAN).exists():
            return
        for name in (*RUN_ENTRIES, *self.experiment.methods):
            if (path / name).exists():
                raise UserError(
                    f"{path} is not a run folder, and a run would write over its {name}."
                    " Give --out a new folder."
                )

    def _record(self) -> None:
        self._plan(self.folder, restore=True)
        self.folder.save_defaults(self._defaults)
        self.folder.save_plan(self.steps)
        self._inspection.save()
        if (copy := self.folder.path / layout.CONFIG) != self.config.resolve():
            write_yaml(copy, self.experiment.written_out)
