"""Ending the rounds once dev stops improving."""

from collections.abc import Sequence

from rsl_fairseq.experiment.config.experiment import Experiment
from rsl_fairseq.experiment.execution.run_folder import RunFolder
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.step import Step
from rsl_fairseq.storage import read_json


def worthwhile_rounds(experiment: Experiment, run: RunFolder, plan: Sequence[Step]) -> int:
    """The first round that gained too little, or else all. Methods stop together, to stay equal."""
    rounds, steps = experiment.rounds, {step.name: step for step in plan}

    def best(method: str, number: int) -> float | None:
        place = layout.round_folder(method if number else "base", number)
        folders = [place / name for name in experiment.students(method)]
        if not all(run.is_done(steps[f"{folder}/calibrate"]) for folder in folders):
            return None
        return max(read_json(run.path / folder / layout.DEV_SCORE)["bleu"] for folder in folders)

    for number in range(1, rounds.count):
        if rounds.min_gain is None:
            break
        pairs = [(best(method, number - 1), best(method, number)) for method in experiment.methods]
        if all(a is not None and b is not None and b - a <= rounds.min_gain for a, b in pairs):
            return number
    return rounds.count
