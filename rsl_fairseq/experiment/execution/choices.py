"""What dev scores decide while a run is under way: whom to teach, and when to stop."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.config.experiment import Experiment
from rsl_fairseq.experiment.execution.run_folder import Status
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.dev_scores import DevRank, dev_rank
from rsl_fairseq.experiment.planning.plan import Choices
from rsl_fairseq.experiment.planning.step import Step


def gates(experiment: Experiment) -> list[str]:
    """Return the stages at whose ends a choice is made, so that the plan may change there."""
    methods, found = experiment.methods.values(), []
    if len(experiment.models) > 1 and any(method.follows_ranking for method in methods):
        found.append("base")
    return found + [f"m_step_{number}" for number in range(1, experiment.rounds)]


def choose(
    experiment: Experiment, run: Path, steps: Sequence[Step], statuses: Mapping[str, Status]
) -> Choices:
    """Return the choices that the finished steps allow. An open one takes its first option."""
    files = (Path(path) for step in steps if statuses[step.name].done for path in step.outputs)
    folders = (file.parent for file in files if file.name == layout.FAULT)
    ranks = {folder: dev_rank(run / folder, experiment.evaluation.metric) for folder in folders}

    def scores(method: str, number: int) -> dict[str, DevRank]:
        """By model, with the first seed. Empty unless all of that round's are known."""
        place = layout.round_folder(method if number else "base", number)
        names = experiment.methods[method].models if number else experiment.models
        planned = [name for name in names if f"{place / name}/calibrate" in statuses]
        known = all(place / name in ranks for name in planned)
        return {name: ranks[place / name] for name in planned} if known else {}

    def rounds(method: str) -> int:
        if matched := experiment.methods[method].matches:
            return rounds(matched)
        for number in range(1, experiment.rounds):
            before, after = scores(method, number - 1), scores(method, number)
            # A round that is finished stays in the run, whatever a later `min_gain` says of it.
            if before and after and not scores(method, number + 1):
                same = [before[name] for name in after if name in before] or before.values()
                if max(after.values()).score - max(same).score <= experiment.min_gain:
                    return number
        return experiment.rounds

    base = scores("base", 0)
    ranking = sorted(base, key=base.__getitem__, reverse=True) or list(experiment.models)
    unfit = {folder for folder, rank in ranks.items() if not rank.usable}
    return Choices({name: rounds(name) for name in experiment.methods}, ranking, unfit)


def require_teachers(experiment: Experiment, run: Path, choices: Choices) -> None:
    """Raise `UserError` if the run has students to teach, and nobody who could."""
    folders = [layout.round_folder("base", 0) / name for name in experiment.models]
    wanted = any(method.teachers for method in experiment.methods.values())
    if wanted and not experiment.outside_teachers and all(x in choices.unfit for x in folders):
        faults = (f"  {x} has {(run / x / layout.FAULT).read_text('utf-8')}" for x in folders)
        raise UserError(
            f"No base model is fit to teach, so no student was trained:\n{''.join(faults)}"
            "A model collapses if it has had too few updates or too little text, and diverges if"
            " its learning rate is too high. Raise `training.max_updates` or lower"
            " `training.learning_rate`, and check with `rsl check` that the two sides of the bitext"
            " translate each other."
        )
