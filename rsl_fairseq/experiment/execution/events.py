"""The run's log of events, a line for each."""

import contextlib
import time

from rsl_fairseq.experiment.execution.run_folder import RunFolder
from rsl_fairseq.experiment.planning import layout


def note_event(run: RunFolder, message: str) -> None:
    """Add a line to the file that the controller shows. A job may be on another node."""
    path = run.path / layout.EVENTS
    with contextlib.suppress(OSError):  # A full disk is reported by the controller.
        path.parent.mkdir(exist_ok=True)
        with path.open("a", encoding="utf-8") as file:
            file.write(f"{time.strftime('%H:%M:%S')} {message}\n")
