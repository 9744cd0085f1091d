"""The run folder's copies of the dev and test sets."""

from pathlib import Path

from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.text.readers.lines import raw_lines


def read_set(name: str, run: Path = Path()) -> list[list[str]]:
    """Return the source and then the references of each line of a dev or test set."""
    return [line.split("\t") for line in raw_lines(run / layout.evaluation_file(name))]
