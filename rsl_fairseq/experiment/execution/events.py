"""The run's log of events, a line for each."""

import contextlib
import re
import time
from typing import NamedTuple

from rsl_fairseq.experiment.execution.run_folder import RunFolder
from rsl_fairseq.experiment.planning import layout

_WORDS = re.compile(r"^[\d:]+ (\S+) +(\S+)|")  # The further lines of a message have none.


class Event(NamedTuple):
    """A line of the log, such as `12:00:00 started  data/train`, with its second and third word."""

    line: str
    verb: str
    step: str


class EventReader:
    """Reads the lines that are added to the log from now on."""

    def __init__(self, run: RunFolder) -> None:
        self._path = run.path / layout.EVENTS
        self._position = self._path.stat().st_size if self._path.exists() else 0

    def read(self) -> list[Event]:
        """Return the whole lines that are new since the last call."""
        if not self._path.exists():
            return []
        with self._path.open("rb") as file:
            file.seek(self._position)
            new = [line for line in file if line.endswith(b"\n")]
        self._position += sum(map(len, new))
        lines = [line.decode(errors="replace").rstrip("\n") for line in new]
        return [Event(line, *_WORDS.findall(line)[0]) for line in lines]


def note_event(run: RunFolder, message: str) -> None:
    """Add a line to the file that the controller shows. A job may be on another node."""
    path = run.path / layout.EVENTS
    with contextlib.suppress(OSError):  # A full disk is reported by the controller.
        path.parent.mkdir(exist_ok=True)
        with path.open("a", encoding="utf-8") as file:
            file.write(f"{time.strftime('%H:%M:%S')} {message}\n")
