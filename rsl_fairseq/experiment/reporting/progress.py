"""Where each model of a run stands now."""

import time
from collections import defaultdict
from datetime import timedelta
from pathlib import Path

from rich.table import Table
from rich.text import Text

from rsl_fairseq.experiment.execution.run_folder import RunFolder, Status
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.step import Step
from rsl_fairseq.experiment.reporting.training_log import newest_update
from rsl_fairseq.storage import read_json

_HEADERS = "model", "stage", "progress", "dev BLEU", "time left", "last output"


def progress_table(run: RunFolder, most_rows: int) -> Table:
    """Return a table with a row for each model. If not all fit, those at work come first."""
    plan, groups = run.plan(), defaultdict(list)
    for step in plan:
        groups[_owner(step)].append(step)
    statuses = run.survey(plan)
    done = {name for name, status in statuses.items() if status.done}
    rows = [[name, *_cells(run, steps, statuses)] for name, steps in groups.items()]
    shown = sorted(rows, key=lambda row: (not row[-1], row[1] == "done"))[: max(most_rows, 1)]
    caption = f"{len(done)} of {len(plan)} steps are done"
    if len(shown) < len(rows):
        caption += f"; {len(rows) - len(shown)} rows do not fit"
    table = Table(box=None, caption=caption, caption_justify="left", pad_edge=False)
    for at, header in enumerate(_HEADERS):
        table.add_column(header, justify="right" if at > 1 else "left", no_wrap=True)
    for row in (row for row in rows if row in shown):
        table.add_row(*map(Text, row), style="bold" if row[-1] else "dim" * (row[1] == "done"))
    return table


def _owner(step: Step) -> str:
    first, *rest = step.name.split("/")
    if first in ("data", "reverse", "results"):
        return first
    name = rest[0] if first in ("base", "teachers", "outside", "outside_teachers") else rest[1]
    return f"{first} {'(shared)' if name in ('pseudo', 'scores', 'test') else name}"


def _cells(run: RunFolder, steps: list[Step], statuses: dict[str, Status]) -> list[str]:
    done = {step.name for step in steps if statuses[step.name].done}
    files = [
        Path(x.name).with_name(layout.DEV_SCORE)
        for x in steps
        if x.name in done and x.name.endswith("/calibrate")
    ]
    bleu = f"{read_json(run.path / files[-1])['bleu']:.2f}" if files else ""
    left = [step for step in steps if step.name not in done]
    share = f"{len(steps) - len(left)}/{len(steps)} steps"
    step = next(filter(run.is_running, left), None)
    if step is None:
        return ["to do" if left else "done", share, bleu, "", ""]
    remaining = ""
    if folders := step.checkpoint_folders(statuses[step.name].key or ""):
        logged = [newest_update(run.path / folder) for folder in folders]
        current = max((at for at, each in enumerate(logged) if each[0]), default=0)
        stops, (updates, rate) = list(step.phases.values()), logged[current]
        updates += sum(stops[:current])
        share = f"{updates:,}/{sum(stops):,}"
        remaining = _span((sum(stops) - updates) / rate) if rate else ""
    log = run.path / layout.log_file(step.name)
    quiet = _span(time.time() - log.stat().st_mtime if log.exists() else 0)
    last = step.name.rpartition("/")[2]
    return [f"{step.stage}: {last}".removeprefix("on_demand: "), share, bleu, remaining, quiet]


def _span(seconds: float) -> str:
    return str(timedelta(seconds=round(max(seconds, 0))))
