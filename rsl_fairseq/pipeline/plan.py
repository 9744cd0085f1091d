"""All the steps of an experiment, in an order in which they can run."""

from collections.abc import Sequence

from rsl_fairseq.config.experiment import Experiment
from rsl_fairseq.config.machine import Machine
from rsl_fairseq.errors import UserError
from rsl_fairseq.pipeline import layout
from rsl_fairseq.pipeline.data_steps import prepare
from rsl_fairseq.pipeline.inputs import Inputs
from rsl_fairseq.pipeline.model_steps import ModelSteps, Phase, Trained
from rsl_fairseq.pipeline.round_steps import Round
from rsl_fairseq.pipeline.step import Step, make_key, make_step, tool


def make_plan(experiment: Experiment, machine: Machine, inputs: Inputs) -> list[Step]:
    data = prepare(experiment, inputs)
    builder = ModelSteps(experiment, machine, data)
    steps = data.steps()
    evaluated: list[Trained] = []

    def add(models: dict[str, Trained]) -> None:
        group = list(models.values())
        steps.extend(step for model in group for step in (model.train, model.calibrate))
        if experiment.data.test:
            steps.append(builder.translate_tests(group))
        evaluated.extend(group)

    base = {}
    for name in experiment.models:
        schedule = experiment.schedule(name)
        base[name] = builder.trained("base", 0, name, [Phase(schedule, schedule.max_updates)])
    add(base)
    newest = dict.fromkeys(experiment.methods, base)
    for number in range(1, experiment.rounds.count + 1):
        for method in experiment.methods:
            this_round = Round(builder, inputs, method, number, newest[method])
            students = this_round.build()
            steps.extend(this_round.steps)
            add(students)
            newest[method] = newest[method] | students

    folders, sets = [model.folder for model in evaluated], list(data.sets)
    needs = [model.calibrate for model in evaluated] + [s for s in steps if s.stage == "evaluate"]
    script = [tool("results", *folders, *(word for name in sets for word in ("--set", name)))]
    key, outputs = make_key([folders, sets], needs), [layout.RESULTS, layout.BEST / layout.MODEL]
    steps.append(make_step("results", "evaluate", key, script, outputs, needs))
    # Methods that share a teacher name the same step.
    return list({step.name: step for step in steps}.values())


def steps_until(stage: str, rounds: int, pending: Sequence[Step]) -> list[Step]:
    """Those of `pending` up to and including `stage`."""
    stages = ["prepare", "base"]
    stages += [f"{half}_step_{number}" for number in range(1, rounds + 1) for half in "em"]
    aliases = {"rounds": stages[-1]}
    if rounds:
        unfinished = {step.stage for step in pending}
        number = next((n for n in range(1, rounds) if f"m_step_{n}" in unfinished), rounds)
        aliases |= {half: f"{half}_{number}" for half in ("e_step", "m_step")}
    stages.append("evaluate")
    if stage not in stages and stage not in aliases:
        raise UserError(f"--until must be one of {', '.join([*stages, *aliases])}, not {stage}.")
    wanted = stages[: stages.index(aliases.get(stage, stage)) + 1]
    return [step for step in pending if step.stage in wanted]
