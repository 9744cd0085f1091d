"""All the steps of an experiment, in an order in which they can run."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.planning.augment_steps import base_model
from rsl_fairseq.experiment.planning.data_steps import prepare
from rsl_fairseq.experiment.planning.evaluation_steps import Evaluator
from rsl_fairseq.experiment.planning.model_steps import Trained
from rsl_fairseq.experiment.planning.planner import Planner
from rsl_fairseq.experiment.planning.round_steps import Round, with_back_translation
from rsl_fairseq.experiment.planning.step import Step

BySeed = dict[int | None, dict[str, Trained]]


class Choices(NamedTuple):
    """What dev scores decide while a run is under way."""

    rounds: int  # `rounds.count`, or fewer by `rounds.min_gain`
    ranking: Sequence[str]  # the base models from the best on, for `rounds.students: best`


def make_plan(planner: Planner, choices: Choices) -> list[Step]:
    """Return the steps of the planner's experiment. The last is `results`."""
    experiment = planner.experiment
    prepare(planner)
    base = {name: base_model(planner, name) for name in experiment.models}
    newest = {
        method: dict.fromkeys(experiment.seeds_of(method), _start(planner, method, base, choices))
        for method in (experiment.methods if choices.rounds else ())
    }
    groups: list[tuple[str, int, BySeed]] = [("base", 0, {None: base})]
    label_scores: list[Path] = []
    for number in range(1, choices.rounds + 1):
        for method, models in newest.items():
            steps, tuned = (
                Round(planner, method, number, next(iter(models.values())), choices.ranking),
                BySeed(),
            )
            for seed in models:
                names = _students(planner, method, number, seed, choices.ranking[0])
                tuned[seed] = {name: steps.tune(name, seed, models[seed][name]) for name in names}
                models[seed] = models[seed] | tuned[seed]
            groups.append((method, number, tuned))
            label_scores += steps.label_scores
    evaluator = Evaluator(planner)
    for group in groups:
        evaluator.add(*group)
    evaluator.finish(label_scores)
    return list(planner.steps.values())


def _start(
    planner: Planner, method: str, base: dict[str, Trained], choices: Choices
) -> dict[str, Trained]:
    """The models as a method's first round finds them."""
    experiment = planner.experiment
    if not experiment.teacher_updates(method):
        return base
    students = _students(planner, method, 1, experiment.seeds_of(method)[0], choices.ranking[0])
    used = {x for name in students for x in (name, *experiment.teachers(method, name))}
    return base | {x: with_back_translation(planner, method, x, base[x]) for x in base if x in used}


def _students(planner: Planner, method: str, number: int, seed: int, best: str) -> list[str]:
    experiment = planner.experiment
    if experiment.methods[method].models or experiment.rounds.students == "all":
        return experiment.students(method)
    teach_later = number < experiment.rounds.count and seed == experiment.seeds_of(method)[0]
    wanted = {best, *(experiment.teachers(method, best) if teach_later else ())}
    return [name for name in experiment.models if name in wanted]


def with_ancestors(plan: Sequence[Step], names: Iterable[str]) -> set[str]:
    """Return `names`, and the names of all the steps that must finish before those."""
    found = set(names)
    for step in reversed(plan):
        if step.name in found:
            found.update(step.after)
    return found


def stages(rounds: int) -> list[str]:
    """Return the stages of a run, in order."""
    halves = [f"{half}_step_{number}" for number in range(1, rounds + 1) for half in "em"]
    return ["start", "prepare", "base", *["labels"] * bool(rounds), *halves, "evaluate"]


def named_stage(name: str, rounds: int, pending: Sequence[Step]) -> str:
    """Return the stage that `--until NAME` means. `e_step` is of the first unfinished round."""
    known = stages(rounds)
    aliases = {"rounds": known[-2]}
    if rounds:
        unfinished = {step.stage for step in pending}
        number = next((n for n in range(1, rounds) if f"m_step_{n}" in unfinished), rounds)
        aliases |= {half: f"{half}_{number}" for half in ("e_step", "m_step")}
    if name not in known and name not in aliases:
        raise UserError(f"--until must be one of {', '.join([*known, *aliases])}, not {name}.")
    return aliases.get(name, name)


def steps_until(stage: str, rounds: int, plan: Sequence[Step]) -> list[Step]:
    """Return the steps up to and including `stage`, with all that they need."""
    reached = stages(rounds)[: stages(rounds).index(stage) + 1]
    wanted = with_ancestors(plan, (step.name for step in plan if step.stage in reached))
    return [step for step in plan if step.name in wanted]
