"""What dev scores decide while a run is under way: which model to tune, and when to stop."""

from collections.abc import Mapping
from pathlib import Path

from rsl_fairseq.experiment.config.evaluation import METRIC_KEYS
from rsl_fairseq.experiment.config.experiment import Experiment
from rsl_fairseq.experiment.execution.run_folder import Status
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.plan import Choices
from rsl_fairseq.storage import read_json


def gates(experiment: Experiment) -> list[str]:
    """Return the stages at whose ends a choice is made, so that the plan may change there."""
    rounds = experiment.rounds
    stops = range(1, rounds.count) if rounds.min_gain is not None else ()
    choosing = rounds.count and rounds.students == "best" and len(experiment.models) > 1
    return [*["base"] * bool(choosing), *(f"m_step_{number}" for number in stops)]


def choose(experiment: Experiment, run: Path, statuses: Mapping[str, Status]) -> Choices:
    """Return the choices that the finished steps allow. An open one takes its first option.

    Rounds end with the first that gained too little for every method, so methods stay equal.
    """

    def scores(method: str, number: int) -> dict[str, tuple[bool, float]]:
        """By model: whether it is sound, and its dev score. Empty unless all are known."""
        place = layout.round_folder(method if number else "base", number)
        steps = {name: f"{place / name}/calibrate" for name in experiment.models}
        names = [name for name, step in steps.items() if step in statuses]
        if not all(statuses[steps[name]].done for name in names):
            return {}
        return {name: _dev_score(run / place / name, experiment) for name in names}

    base, rounds = scores("base", 0), experiment.rounds
    ranking = sorted(base, key=base.__getitem__, reverse=True) or list(experiment.models)
    for number in range(1, rounds.count) if rounds.min_gain is not None else ():
        gains = []
        for method in experiment.methods:
            before, after = scores(method, number - 1), scores(method, number)
            if before and after:
                gains.append(max(after.values())[1] - max(before[name] for name in after)[1])
        if len(gains) == len(experiment.methods) and max(gains) <= (rounds.min_gain or 0):
            return Choices(number, ranking)
    return Choices(rounds.count, ranking)


def _dev_score(folder: Path, experiment: Experiment) -> tuple[bool, float]:
    sound = not (folder / layout.FAULT).read_text(encoding="utf-8")
    return sound, read_json(folder / layout.DEV_SCORE)[METRIC_KEYS[experiment.evaluation.metric]]
