"""How a calibrated model of the run has done on dev."""

from pathlib import Path
from typing import NamedTuple

from rsl_fairseq.experiment.config.evaluation import METRIC_KEYS
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.storage import read_json


class DevRank(NamedTuple):
    """The greater of two is the better model."""

    usable: bool  # whether it has neither diverged nor collapsed
    score: float


def dev_rank(folder: Path, metric: str) -> DevRank:
    """Return the rank of the model in a folder, by `evaluation.metric`."""
    usable = not (folder / layout.FAULT).stat().st_size
    return DevRank(usable, read_json(folder / layout.DEV_SCORE)[METRIC_KEYS[metric]])
