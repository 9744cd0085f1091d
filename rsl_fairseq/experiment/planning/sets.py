"""The run folder's copies of the dev and test sets."""

from pathlib import Path

from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.text.readers.lines import raw_lines


def read_set(name: str, run: Path = Path()) -> list[list[str]]:
    """For each line, its source and then its references."""
    return [line.split("\t") for line in raw_lines(run / layout.evaluation_file(name))]
