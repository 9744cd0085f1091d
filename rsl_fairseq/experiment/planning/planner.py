"""The steps of an experiment so far, in an order in which they can run."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

from rsl_fairseq.experiment.config.experiment import Experiment
from rsl_fairseq.experiment.config.machine import Machine
from rsl_fairseq.experiment.planning.inputs import Inputs
from rsl_fairseq.experiment.planning.step import Step
from rsl_fairseq.shell import by_flag

ON_DEMAND = "on_demand"  # The stage of a step that runs when one of any other stage needs it.


class Planner:
    def __init__(self, experiment: Experiment, machine: Machine, inputs: Inputs) -> None:
        self.experiment, self.machine, self.inputs = experiment, machine, inputs
        self.steps: dict[str, Step] = {}

    def add(
        self,
        name: str | Path,
        stage: str,
        script: str,
        outputs: Iterable[object],
        settings: Iterable[object] = (),
        needs: Sequence[Step] = (),
        after: Sequence[Step] = (),
        uses: Literal["core", "cores", "device"] | int = "core",
        phases: dict[str, int] | None = None,
    ) -> Step:
        """`uses` may be a number of devices. Methods that share a step get the same one."""
        devices = uses if isinstance(uses, int) else int(uses == "device")
        threads = max(devices, self.machine.threads_per_job) if devices else 1
        step = Step(
            str(name),
            stage,
            script,
            list(map(str, outputs)),
            by_flag(settings),
            {each.name: each.key for each in needs},
            list(dict.fromkeys(each.name for each in (*needs, *after))),
            gpus=devices if self.machine.gpus else 0,
            threads=self.machine.cores if uses == "cores" else threads,
            phases=phases or {},
        )
        return self.steps.setdefault(step.name, step)

    def data(self, name: str) -> Step:
        return self.steps[f"data/{name}"]
