"""A throw-away copy of a run folder, for finding out what a change would do without making it."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rsl_fairseq.experiment.planning import layout

_LEFT_OUT = shutil.ignore_patterns("locks", "snakemake", "kept", "mirror_*")


@contextmanager
def mirrored(run: Path, shared: bool = False) -> Iterator[Path]:
    """Yield a folder with a symbolic link to each of the run's files.

    Tools replace files and never write into them, so the run stays as it is. A `shared` mirror lies
    within the run, where a cluster's nodes can reach it.
    """
    with tempfile.TemporaryDirectory("", "mirror_", run / layout.STATE if shared else None) as name:
        for entry in run.iterdir():
            if entry.is_file():
                Path(name, entry.name).symlink_to(entry)
            elif entry.is_dir() and entry.name != str(layout.LOGS):
                shutil.copytree(entry, Path(name, entry.name), False, _LEFT_OUT, os.symlink)
        yield Path(name)
