"""Asking before a changed config or input redoes base models that took long to train."""

from collections.abc import Mapping, Sequence

from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.config.machine import Machine
from rsl_fairseq.experiment.execution.mirror import mirrored
from rsl_fairseq.experiment.execution.run_folder import RunFolder, Status
from rsl_fairseq.experiment.execution.scheduling import schedule
from rsl_fairseq.experiment.planning.plan import with_ancestors
from rsl_fairseq.experiment.planning.step import Step

MOST_SECONDS = 600  # of finished base training that is redone without `--retrain`


def refuse_costly_retraining(run: RunFolder, steps: Sequence[Step], machine: Machine) -> None:
    """Raise `UserError` if `steps` would redo much base training. The run stays as it is.

    Where that depends on the prepared bitext, the bitext is first prepared in a mirror of the run.
    """
    trainings = [x for x in steps if x.phases and x.name.startswith(("base/", "reverse/"))]
    names = with_ancestors(steps, (step.name for step in trainings))
    needed, accepted = [x for x in steps if x.name in names], {x.version for x in run.plan()}
    if all(step.version in accepted for step in needed):
        return
    statuses = before = run.survey(needed)
    costly = _redone(run, trainings, statuses)
    if costly and any(statuses[name].state == "may run" for name in costly):
        with mirrored(run.path, shared=True) as path:
            (trial := RunFolder(path)).save_plan(needed)
            schedule(trial, [x for x in trial.pending(needed) if x.stage == "prepare"], machine)
            statuses = trial.survey(needed)
        costly = _redone(run, trainings, statuses)
    if not costly:
        return
    lines = [f"This would train {len(costly)} finished base models again:"]
    lines += [
        f"  {x}, {y / 3600:,.2f} device-hours: {statuses[x].reason}" for x, y in costly.items()
    ]
    lines.append(
        f"That is {sum(costly.values()) / 3600:,.2f} device-hours, and then every student."
    )
    if any("--held-out" in x.reason for name, x in before.items() if name == "data/text/train"):
        lines.append(
            "The bitext has other lines in dev or test than before. To keep the models, give a new"
            " test set `overlap: drop_from_test`, and it is scored without the lines that they saw."
        )
    raise UserError("\n".join([*lines, "Nothing has been changed. To go on, add --retrain."]))


def _redone(
    run: RunFolder, trainings: Sequence[Step], statuses: Mapping[str, Status]
) -> dict[str, float]:
    """The device-seconds of each training that would be redone, if their sum is above the limit."""
    seconds = {}
    for step in trainings:
        if not statuses[step.name].record and (records := run.records(step)):
            usage = records[0].usage
            seconds[step.name] = usage.get("gpu_seconds") or usage.get("seconds", 0)
    return seconds if sum(seconds.values()) > MOST_SECONDS else {}
