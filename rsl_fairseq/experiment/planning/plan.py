"""All the steps of an experiment, in an order in which they can run."""

from collections.abc import Iterable, Sequence

from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.config.experiment import Experiment
from rsl_fairseq.experiment.config.machine import Machine
from rsl_fairseq.experiment.planning.augment_steps import base_model
from rsl_fairseq.experiment.planning.data_steps import prepare
from rsl_fairseq.experiment.planning.evaluation_steps import Evaluator
from rsl_fairseq.experiment.planning.inputs import Inputs
from rsl_fairseq.experiment.planning.planner import Planner
from rsl_fairseq.experiment.planning.round_steps import Round
from rsl_fairseq.experiment.planning.step import Step


def make_plan(experiment: Experiment, machine: Machine, inputs: Inputs, rounds: int) -> list[Step]:
    planner = Planner(experiment, machine, inputs)
    prepare(planner)
    base = {name: base_model(planner, name) for name in experiment.models}
    groups, newest = [("base", 0, base)], dict.fromkeys(experiment.methods, base)
    for number in range(1, rounds + 1):
        for method in experiment.methods:
            students = Round(planner, method, number, newest[method]).students()
            groups.append((method, number, students))
            newest[method] = newest[method] | students
    evaluator = Evaluator(planner)
    for group in groups:
        evaluator.add(*group)
    evaluator.finish()
    return list(planner.steps.values())


def with_ancestors(plan: Sequence[Step], names: Iterable[str]) -> set[str]:
    found = set(names)
    for step in reversed(plan):
        if step.name in found:
            found.update(step.after)
    return found


def steps_until(
    stage: str, rounds: int, plan: Sequence[Step], pending: Sequence[Step]
) -> list[Step]:
    """Those of `pending` up to and including `stage`."""
    stages = ["start", "prepare", "base"]
    stages += [f"{half}_step_{number}" for number in range(1, rounds + 1) for half in "em"]
    aliases = {"rounds": stages[-1]}
    if rounds:
        unfinished = {step.stage for step in pending}
        number = next((n for n in range(1, rounds) if f"m_step_{n}" in unfinished), rounds)
        aliases |= {half: f"{half}_{number}" for half in ("e_step", "m_step")}
    stages.append("evaluate")
    if stage not in stages and stage not in aliases:
        raise UserError(f"--until must be one of {', '.join([*stages, *aliases])}, not {stage}.")
    reached = stages[: stages.index(aliases.get(stage, stage)) + 1]
    wanted = with_ancestors(plan, (step.name for step in plan if step.stage in reached))
    return [step for step in pending if step.name in wanted]
