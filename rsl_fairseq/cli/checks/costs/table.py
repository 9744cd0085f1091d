"""The estimate that `rsl check` and `--dry-run` print."""

from collections.abc import Mapping, Sequence

from rsl_fairseq.cli.checks.costs.disk import Disk, size, slots
from rsl_fairseq.cli.checks.costs.seconds import step_seconds
from rsl_fairseq.cli.checks.preflight import in_own_process
from rsl_fairseq.experiment.config.machine import Machine
from rsl_fairseq.experiment.execution.controller import Controller
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.plan import stages
from rsl_fairseq.experiment.planning.step import Step, with_ancestors
from rsl_fairseq.experiment.reporting.progress import duration
from rsl_fairseq.experiment.reporting.tables import Table


def costs_table(controller: Controller, steps: Sequence[Step]) -> Table:
    """Return the wall time, device-hours and disk space of each stage of `steps`.

    This also checks the config's fairseq flags, since the timed models are built with them.
    """
    machine = controller.machine
    seconds = in_own_process(step_seconds, controller.experiment, controller.inputs, machine, steps)
    disk, figures = Disk(controller.experiment, controller.inputs, machine), {}
    for stage, own in _by_stage(controller.steps, controller.experiment.rounds, steps).items():
        used = sum(seconds.get(x.name, 0) * (x.gpus if machine.gpus else x.threads) for x in own)
        figures[stage] = [_wall(own, seconds, machine), used, disk.kept(own)]
    figures["all"] = list(map(sum, zip(*figures.values(), strict=True)))
    rows, notes = [], []
    for stage, (wall, used, kept) in figures.items():
        times = [duration(wall), f"{used / 3600:,.2f}"] if seconds else ["", ""]
        rows.append([stage, *times, size(kept)])
    if temporary := disk.temporary(steps):
        notes.append(f"Trainings hold up to {size(temporary)} more while they run.")
    if not seconds:
        notes.append("There are no times, since the machine file's GPUs are not visible here.")
    elif any(work.kind == "outside" for step in steps for work in step.work):
        notes.append("The times leave out Hugging Face teachers, and making paraphrases.")
    headers = ["stage", "wall time", f"{'GPU' if machine.gpus else 'core'}-hours", "disk"]
    return Table("Estimated cost", headers, rows, 1, notes)


def wall_time(
    plan: Sequence[Step], seconds: Mapping[str, float], rounds: int, machine: Machine
) -> float:
    """Return the wall time of a whole plan, as the last row of `costs_table` has it."""
    return sum(_wall(own, seconds, machine) for own in _by_stage(plan, rounds, plan).values())


def _by_stage(plan: Sequence[Step], rounds: int, steps: Sequence[Step]) -> dict[str, list[Step]]:
    """Group the steps by stage. One that is made on demand belongs to the first that needs it."""
    found, left = {}, {step.name: step for step in steps}
    for stage in stages(rounds):
        early = layout.REVERSE_MODEL_STEPS if stage == "base" else ()  # It trains beside those.
        names = (step.name for step in plan if step.stage == stage or step.name in early)
        needed = with_ancestors(plan, names)
        found[stage] = [left.pop(name) for name in list(left) if name in needed]
    return {stage: own for stage, own in found.items() if own}


def _wall(steps: Sequence[Step], seconds: Mapping[str, float], machine: Machine) -> float:
    """Return the wall time, if each step takes the first free devices once its inputs are made."""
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
