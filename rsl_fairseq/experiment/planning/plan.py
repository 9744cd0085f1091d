"""All the steps of an experiment, in an order in which they can run."""

from collections.abc import Mapping, Sequence, Set
from pathlib import Path
from typing import NamedTuple

from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.config.experiment import Experiment, PlannedMethod
from rsl_fairseq.experiment.planning.augment_steps import base_model
from rsl_fairseq.experiment.planning.data_steps import prepare
from rsl_fairseq.experiment.planning.evaluation_steps import Evaluator
from rsl_fairseq.experiment.planning.model_steps import Trained
from rsl_fairseq.experiment.planning.planner import Planner
from rsl_fairseq.experiment.planning.round_steps import Round, tuned_teacher
from rsl_fairseq.experiment.planning.step import Step, with_ancestors

BySeed = dict[int | None, dict[str, Trained]]


class Choices(NamedTuple):
    """What dev scores decide while a run is under way."""

    rounds: Mapping[str, int]  # of each method: `rounds.count`, or fewer by `rounds.min_gain`
    ranking: Sequence[str]  # the base models from the best on
    unfit: Set[Path] = frozenset()  # the folders of the models that have diverged or collapsed

    @classmethod
    def open(cls, experiment: Experiment) -> "Choices":
        """Return the choices that a plan has before any score is known."""
        return cls(dict.fromkeys(experiment.methods, experiment.rounds), list(experiment.models))


def make_plan(planner: Planner, choices: Choices) -> list[Step]:
    """Return the steps of the planner's experiment. The last is `results`."""
    experiment, best = planner.experiment, choices.ranking[0]
    prepare(planner)
    base = {name: base_model(planner, name) for name in experiment.models}
    newest = {
        name: dict.fromkeys(method.seeds, _start(planner, method, base, best))
        for name, method in experiment.methods.items()
    }
    groups: list[tuple[str, int, BySeed]] = [("base", 0, {None: base})]
    notes: dict[str, None] = {}
    last: dict[str, Round] = {}
    for number in range(1, experiment.rounds + 1):
        for name, method in experiment.methods.items():
            if number > choices.rounds[name]:
                continue
            models, tuned = newest[name], BySeed()
            steps = Round(
                planner, method, number, models[method.seeds[0]], choices.ranking, last.get(name)
            )
            last[name] = steps
            for seed in method.seeds:
                teach_later = number < experiment.rounds and seed == method.seeds[0]
                names = _students(method, best, teach_later)
                for student in list(names):
                    if steps.lacks_teachers(student, choices.unfit):
                        names.remove(student)
                        notes[_no_result(name, number, student)] = None
                tuned[seed] = {x: steps.tune(x, seed, models[seed].get(x)) for x in names}
                models[seed] = models[seed] | tuned[seed]
            groups.append((name, number, tuned))
            if number == choices.rounds[name] < experiment.rounds and not method.matches:
                notes[_stopped(name, number, experiment)] = None
    if names := experiment.data.maybe_trained_on:
        seen = "those pairs were taken from a bitext on which the starting model may have trained"
        notes[f"The scores on {' and '.join(names)} may be too high: {seen}."] = None
    evaluator = Evaluator(planner)
    for group in groups:
        evaluator.add(*group)
    evaluator.finish(list(notes))
    return list(planner.steps.values())


def _stopped(method: str, number: int, experiment: Experiment) -> str:
    return (
        f"{method} stopped after round {number} of {experiment.rounds}, which gained no more than"
        f" {experiment.min_gain:g} on dev (rounds.min_gain)."
    )


def _no_result(method: str, number: int, student: str) -> str:
    return (
        f"{student} has no result in round {number} of {method}, since each of its teachers has"
        " collapsed or diverged."
    )


def _start(
    planner: Planner, method: PlannedMethod, base: dict[str, Trained], best: str
) -> dict[str, Trained]:
    """The models as a method's first round finds them."""
    students = _students(method, best, teach_later=False)
    teachers = method.teachers
    if teachers == "own":
        teachers = [name if name in base else best for name in students]
    else:
        teachers = [
            name
            for name, model in method.tuned_teachers.items()
            if name in teachers and any(method.teaches(model, student) for student in students)
        ]
    return base | {
        name: tuned_teacher(planner, name, model, base[name])
        for name, model in method.tuned_teachers.items()
        if name in students or name in teachers
    }


def _students(method: PlannedMethod, best: str, teach_later: bool) -> list[str]:
    wanted = {best} if method.students == "best" else set(method.students)
    if teach_later and method.tunes_teachers:
        (student,) = wanted
        models = method.models.items()
        wanted |= {
            x for x, model in models if x in method.teachers and method.teaches(model, student)
        }
    return [name for name in method.models if name in wanted]


def stages(rounds: int) -> list[str]:
    """Return the stages of a run, in order."""
    halves = [f"{half}_step_{number}" for number in range(1, rounds + 1) for half in "em"]
    teaching = ["labels", *halves] if rounds else []
    return ["start", "prepare", "base", *teaching, "evaluate"]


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
