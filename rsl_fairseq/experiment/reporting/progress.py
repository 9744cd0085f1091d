"""Where a run stands now: a table of its models, and the time that is left."""

import re
import time
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from rich.table import Table
from rich.text import Text

from rsl_fairseq.experiment.execution.run_folder import RunFolder
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.step import Step
from rsl_fairseq.experiment.reporting.training_log import newest_update
from rsl_fairseq.storage import read_json

_HEADERS = "model", "stage", "progress", "dev BLEU", "time left", "last output"


class Progress:
    """A run's state at one moment. `done` has the names of its finished steps."""

    def __init__(self, run: RunFolder) -> None:
        self._run, self.steps, self._time = run, run.plan(), time.monotonic()
        self._statuses = run.survey(self.steps)
        self.done = {name for name, status in self._statuses.items() if status.done}
        self._trainings = {step.name: self._logged(step) for step in self.steps if step.phases}

    def summary(self, start: "Progress") -> str:
        """Return how many steps are done and, if it is known, the time that is left."""
        count = f"{len(self.done)} of {len(self.steps)} steps are done"
        return ", ".join(filter(None, [count, self.time_left(start)]))

    def time_left(self, start: "Progress") -> str:
        """Return the whole run's remaining time in words, at its pace since `start`, or ""."""
        seconds, done, left, untimed = self._seconds_per_unit(), 0.0, 0.0, 0
        for step in self.steps:
            if _kind(step) in seconds:
                each = seconds[_kind(step)]
                done += each * (start._units_left(step) - self._units_left(step))
                left += each * self._units_left(step)
            elif step.name not in self.done:
                if step.phases:
                    return ""  # Training is most of a run.
                untimed += 1
        if done <= 0 or not left:
            return ""
        # Time that went into unfinished steps is no sign of a pace below one step after another.
        pace = min((self._time - start._time) / done, 1)
        # Other devices cannot shorten a training, and it may be slower than the others.
        longest = max(map(self._training_seconds_left, self.steps))
        words = f"about {duration(max(left * pace, longest))} left in the run"
        return f"{words}, and {untimed} not yet timed" if untimed else words

    def running(self) -> list[str]:
        """Return the name of each step that is at work, for a training with its updates."""
        return [
            f"{step.name} at update {self._updates(step)}" if step.phases else step.name
            for step in self.steps
            if step.name not in self.done and self._run.is_running(step)
        ]

    def table(self, start: "Progress", max_rows: int) -> Table:
        """Return a table with a row for each model. If not all fit, those at work come first."""
        groups = defaultdict(list)
        for step in self.steps:
            groups[_owner(step)].append(step)
        rows = [[name, *self._cells(steps)] for name, steps in groups.items()]
        shown = sorted(rows, key=lambda row: (not row[-1], row[1] == "done"))[: max(max_rows, 1)]
        caption = self.summary(start)
        if len(shown) < len(rows):
            caption += f"; {len(rows) - len(shown)} rows do not fit"
        table = Table(box=None, caption=caption, caption_justify="left", pad_edge=False)
        for at, header in enumerate(_HEADERS):
            table.add_column(header, justify="right" if at > 1 else "left", no_wrap=True)
        for row in (row for row in rows if row in shown):
            idle_style = "dim" if row[1] == "done" else None
            table.add_row(*map(Text, row), style="bold" if row[-1] else idle_style)
        return table

    def _logged(self, training: Step) -> tuple[int, float]:
        """Return a training's updates so far, over all its phases, and its updates a second."""
        found, before = (0, 0.0), 0
        key = self._statuses[training.name].key or ""
        for folder, stop in training.checkpoint_folders(key).items():
            updates, rate = newest_update(self._run.path / folder)
            if updates:
                found = before + updates, rate
            before += stop
        return found

    def _units_left(self, step: Step) -> int:
        """Return a training's remaining updates. Any other step is one unit."""
        if step.name in self.done:
            return 0
        updates, _ = self._trainings.get(step.name, (0, 0))
        return max(sum(step.phases.values()) - updates, 1)

    def _training_seconds_left(self, step: Step) -> float:
        """Return the time that a training needs at its own rate, or 0 if it has logged none."""
        _, rate = self._trainings.get(step.name, (0, 0))
        return self._units_left(step) / rate if rate else 0

    def _seconds_per_unit(self) -> dict[str, float]:
        seen = defaultdict(list)
        for step in self.steps:
            if not step.phases:
                if seconds := self._statuses[step.name].usage.get("seconds"):
                    seen[_kind(step)].append(seconds)
            elif rate := self._trainings[step.name][1]:
                seen[_kind(step)].append(1 / rate)
        return {kind: fmean(seconds) for kind, seconds in seen.items()}

    def _updates(self, training: Step) -> str:
        return f"{self._trainings[training.name][0]:,} of {sum(training.phases.values()):,}"

    def _cells(self, steps: list[Step]) -> list[str]:
        bleu, left = "", [step for step in steps if step.name not in self.done]
        for name in (x.name for x in steps if x.name in self.done):
            if name.endswith("/calibrate"):
                file = self._run.path / Path(name).with_name(layout.DEV_SCORE)
                bleu = f"{read_json(file)['bleu']:.2f}"
        share, remaining = f"{len(steps) - len(left)} of {len(steps)} steps", ""
        step = next(filter(self._run.is_running, left), None)
        if step is None:
            return ["to do" if left else "done", share, bleu, "", ""]
        if step.phases:
            share, seconds = self._updates(step), self._training_seconds_left(step)
            remaining = duration(seconds) if seconds else ""
        log = self._run.path / layout.log_file(step.name)
        quiet = duration(max(time.time() - log.stat().st_mtime, 0) if log.exists() else 0)
        stage = f"{step.stage}: {Path(step.name).name}".removeprefix("on_demand: ")
        return [stage, share, bleu, remaining, quiet]


def duration(seconds: float) -> str:
    """Return a time as people write it."""
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:,.1f} h"


def _kind(step: Step) -> str:
    """Return what is common to steps that take about as long, such as the shards of one text."""
    return " ".join([*step.revisions, re.sub(r"\d+$", "", Path(step.name).name)])


def _owner(step: Step) -> str:
    """Return the name of the row that shows a step."""
    first, *rest = step.name.split("/")
    if first in ("data", "reverse", "results"):
        return first
    name = rest[0] if first in ("base", "teachers", "outside", "outside_teachers") else rest[1]
    return f"{first} {'(shared)' if name in ('pseudo', 'scores', 'test') else name}"
