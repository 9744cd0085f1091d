"""The run folder's copies of the dev and test sets."""

from pathlib import Path

from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.text.segmented import read_rows


def read_set(name: str, run: Path = Path()) -> list[list[str]]:
    """Return the source and then the references of each line of a dev or test set."""
    return read_rows(run / layout.evaluation_file(name))
