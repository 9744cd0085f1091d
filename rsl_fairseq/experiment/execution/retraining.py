"""Asking before a changed config or input redoes trainings or labels that took long."""

from collections.abc import Mapping, Sequence

from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.config.machine import Machine
from rsl_fairseq.experiment.execution.mirror import mirrored
from rsl_fairseq.experiment.execution.run_folder import RunFolder, Status
from rsl_fairseq.experiment.execution.scheduling import schedule
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.step import Step, make_key, with_ancestors
from rsl_fairseq.storage import read_json, write_json

MOST_SECONDS = 600  # of finished work that is redone without `--retrain`
_SHOWN = 8  # steps


def allow_retraining(run: RunFolder, steps: Sequence[Step]) -> None:
    """Note `--retrain`, so that the same config and inputs can be resumed without it."""
    write_json(run.path / layout.RETRAINING, {"plan": _identity(steps)})


def refuse_costly_retraining(
    run: RunFolder, plan: Sequence[Step], steps: Sequence[Step], machine: Machine | None
) -> None:
    """Raise `UserError` if `steps`, which are of `plan`, would redo much finished work.

    Whether they do may depend on quick steps, such as preparing the bitext. Those are first run in
    a mirror of the run on `machine`, or without one are left for a later call to judge.
    """
    allowed = run.path / layout.RETRAINING
    if allowed.exists() and read_json(allowed)["plan"] == _identity(plan):
        return
    statuses = run.survey(steps)
    seconds = _at_stake(run, steps, statuses)
    quick = _deciding_steps(steps, statuses, seconds)
    certain = sum(x for name, x in seconds.items() if statuses[name].state == "will run")
    if sum(seconds.values()) > MOST_SECONDS >= certain and quick:
        if not machine:
            return
        with mirrored(run.path, shared=True) as path:
            (trial := RunFolder(path)).save_plan(steps)
            schedule(trial, quick, machine)
            statuses = trial.survey(steps)
        seconds = _at_stake(run, steps, statuses)
    if sum(seconds.values()) <= MOST_SECONDS:
        return
    lines = [f"This would redo {sum(seconds.values()) / 3600:,.2f} device-hours of finished work:"]
    for name in list(seconds)[:_SHOWN]:
        lines.append(f"  {name}, {seconds[name] / 3600:,.2f} device-hours: {statuses[name].reason}")
    if len(seconds) > _SHOWN:
        lines.append(f"  and {len(seconds) - _SHOWN} more steps, which --dry-run lists")
    if _holds_out_other_lines(run, steps):
        lines.append(
            "The bitext has other lines in dev or test than before. To keep the models, give a new"
            " test set `overlap: drop_from_test`, and it is scored without the lines that they saw."
        )
    raise UserError("\n".join([*lines, "None of that has been changed. To go on, add --retrain."]))


def _holds_out_other_lines(run: RunFolder, steps: Sequence[Step]) -> bool:
    (cleaning,) = (step for step in steps if step.name == str(layout.TEXT / "train"))
    changes = (x for record in run.records(cleaning)[:1] for x in record.differences(cleaning, {}))
    return any("--held-out" in change for change in changes)


def _identity(steps: Sequence[Step]) -> str:
    return make_key([step.version for step in steps])


def _at_stake(
    run: RunFolder, steps: Sequence[Step], statuses: Mapping[str, Status]
) -> dict[str, float]:
    """The device-seconds of each long step that has finished, but not with its present inputs."""
    seconds = {}
    for step in steps:
        if step.long and not statuses[step.name].record and (records := run.records(step)):
            usage = records[0].usage
            seconds[step.name] = usage.get("gpu_seconds") or usage.get("seconds", 0)
    return seconds


def _deciding_steps(
    steps: Sequence[Step], statuses: Mapping[str, Status], at_stake: Mapping[str, float]
) -> list[Step]:
    """The pending steps before those at stake that neither take long nor wait for one that does."""
    needed, blocked, quick = with_ancestors(steps, at_stake), set[str](), []
    for step in steps:
        if step.name in needed and not statuses[step.name].done:
            if (step.long and not statuses[step.name].record) or blocked.intersection(step.after):
                blocked.add(step.name)
            else:
                quick.append(step)
    return quick
