"""The estimate that `rsl check` and `--dry-run` print."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from rsl_fairseq.cli.checks.costs.disk import Disk, size, slots
from rsl_fairseq.cli.checks.costs.seconds import step_seconds
from rsl_fairseq.experiment.config.machine import Machine
from rsl_fairseq.experiment.execution.controller import Controller
from rsl_fairseq.experiment.planning.plan import stages, with_ancestors
from rsl_fairseq.experiment.planning.step import Step
from rsl_fairseq.experiment.reporting.tables import Table


def costs_table(controller: Controller, steps: Sequence[Step]) -> Table:
    """Return the wall time, device-hours and disk space of each stage of `steps`."""
    given = controller.experiment, controller.inputs, controller.machine
    with ProcessPoolExecutor(1, get_context("fork")) as pool:  # It imports torch, and times that.
        seconds = pool.submit(step_seconds, *given, steps).result()
    disk, machine, figures = Disk(*given), controller.machine, dict[str, Sequence[float]]()
    for stage, own in _by_stage(controller, steps).items():
        devices = (x.gpus if machine.gpus else x.threads for x in own)
        times = [seconds[step.name] if seconds else 0 for step in own]
        used = sum(x * y for x, y in zip(times, devices, strict=True))
        figures[stage] = _wall(own, seconds or {}, machine), used, disk.kept(own)
    figures["all"] = tuple(map(sum, zip(*figures.values(), strict=True)))
    rows = [
        [stage, *([_duration(wall), f"{used / 3600:,.2f}"] if seconds else ["", ""]), size(kept)]
        for stage, (wall, used, kept) in figures.items()
    ]
    notes = (
        [f"Trainings hold up to {size(more)} more while they run."]
        if (more := disk.passing(steps))
        else []
    )
    if not seconds:
        notes.append("There are no times, since the machine file's GPUs are not visible here.")
    elif any(work.kind == "outside" for step in steps for work in step.work):
        notes.append("The times leave out Hugging Face teachers, and making paraphrases.")
    headers = ["stage", "wall time", f"{'GPU' if machine.gpus else 'core'}-hours", "disk"]
    return Table("Estimated cost", headers, rows, 1, notes)


def _by_stage(controller: Controller, steps: Sequence[Step]) -> dict[str, list[Step]]:
    """A step that is made on demand belongs to the first stage that needs it."""
    found, left = {}, {step.name: step for step in steps}
    for stage in stages(controller.experiment.rounds.count):
        needed = with_ancestors(
            controller.steps, (x.name for x in controller.steps if x.stage == stage)
        )
        found[stage] = [left.pop(name) for name in list(left) if name in needed]
    return {stage: own for stage, own in found.items() if own}


def _wall(steps: Sequence[Step], seconds: Mapping[str, float], machine: Machine) -> float:
    """Each step takes the first free devices, once the steps that it needs have ended."""
    free, ends = [0.0] * slots(machine), dict[str, float]()
    ready: dict[str, float] = {}  # when each could start, if there were devices enough
    for step in steps:
        before = (ready[name] + seconds.get(name, 0) for name in step.after if name in ready)
        ready[step.name] = max(before, default=0)
    for step in sorted(steps, key=lambda step: ready[step.name]):
        taken = step.gpus if machine.gpus else max(step.threads // machine.threads_per_job, 1)
        free.sort()
        start = max([*free[:taken], *(ends.get(name, 0) for name in step.after)], default=0)
        ends[step.name] = start + seconds.get(step.name, 0)
        free[:taken] = [ends[step.name]] * len(free[:taken])
    return max(ends.values())


def _duration(seconds: float) -> str:
    return f"{seconds / 60:.1f} min" if seconds < 5400 else f"{seconds / 3600:,.1f} h"
