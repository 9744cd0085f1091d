"""Time and memory of each step of the E-step but the models' own work, and of a run's restart."""

import math
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

from benchmarks import stand_in
from benchmarks.measuring import measure
from benchmarks.scale import TEACHERS, write_experiment
from benchmarks.workloads import Workbench
from rsl_fairseq.experiment.commands import selecting
from rsl_fairseq.experiment.config.machine import Machine
from rsl_fairseq.experiment.config.rounds import Rounds
from rsl_fairseq.experiment.execution import one_step
from rsl_fairseq.experiment.execution.controller import Controller
from rsl_fairseq.experiment.execution.run_folder import Status
from rsl_fairseq.experiment.planning.step import Step, with_ancestors
from rsl_fairseq.labels.pseudo_corpus import save_table
from rsl_fairseq.shell import command
from rsl_fairseq.storage import checksum

_PAPER, _SHARD = 72_000_000, Rounds().shard_lines
_SENTENCES = 2  # of Multi30k's in a line, which is then about as long as one of WMT's
# The tools, each with the lines that one of its steps has at the paper's size.
_TOOLS = {
    "split": _PAPER,
    "collect": _SHARD,
    "select": _SHARD,
    "join-pseudo": _PAPER,
}
_RUN, _STEP = ("rsl_fairseq", "run"), one_step.__name__
_FUNCTIONS = """
fairseq-generate() {{ {0} "$@"; }}
rsl() {{ if [ "$2" = score ]; then {0} "${{@:2}}"; else command rsl "$@"; fi; }}
"""
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024)
"""


class _Cost(NamedTuple):
    lines: int
    seconds: float  # of CPU
    megabytes: float


def whole_e_step_rows(bench: Workbench, lines: int) -> Iterator[dict[str, Any]]:
    """Six teachers, consensus and Eq. 4's scores, at `lines` and at ten times as many."""
    sizes = lines, 10 * lines
    small, large = (_costs(bench, size) for size in sizes)
    for tool, wanted in _TOOLS.items():
        row, (first, last) = dict[str, Any](step=tool), (small[tool], large[tool])
        for size, cost in zip(sizes, (first, last), strict=True):
            row |= {f"{size:,}: core-s": f"{cost.seconds:.2f}", f"{size:,}: MB": cost.megabytes}
        # A line through both points, which never falls.
        beyond = max(wanted - last.lines, 0) / max(last.lines - first.lines, 1)
        seconds = last.seconds + max(last.seconds - first.seconds, 0) * beyond
        megabytes = last.megabytes + max(last.megabytes - first.megabytes, 0) * beyond
        yield row | {
            "a step's lines at 72 million": f"{wanted:,}",
            "extrapolated minutes": f"{seconds / 60:.1f}",
            # The other steps hold a few bytes a line, which these sizes cannot show.
            "extrapolated MB": f"{megabytes:,.0f}" if wanted == _SHARD else "",
        }


def table_join_rows() -> Iterator[dict[str, Any]]:
    """The joins of logits and of a student's peer scores, at the paper's full size."""
    count, peers = _PAPER // _SHARD, len(TEACHERS) - 1
    with tempfile.TemporaryDirectory() as name:
        logits, scores, output = (Path(name, f"{x}.npy") for x in ("logits", "scores", "joined"))
        save_table(logits, np.zeros((_SHARD, len(TEACHERS)), np.float32))
        save_table(scores, np.zeros((_SHARD, peers)))
        tools = {
            "join-logits": partial(selecting.join_logits, output, [logits] * count),
            "peer-scores": partial(
                selecting.peer_scores, output, [scores] * count * peers, ",".join("0" * peers)
            ),
        }
        for tool, work in tools.items():
            with mock.patch.object(selecting, "_unlabelled_lines", lambda: _PAPER):
                cost = measure(work, "cpu")
            found = {"core-s": f"{cost.seconds:.1f}", "peak MB": round(cost.megabytes)}
            yield {"step, at 72 million lines": tool} | found


def restart_rows(bench: Workbench) -> Iterator[dict[str, Any]]:
    """A finished run with as many shards, and so steps, as 72 million lines have."""
    lines = math.ceil(_PAPER / _SHARD) * 3
    with tempfile.TemporaryDirectory() as name:
        config = _write_config(bench, Path(name), lines, TEACHERS, shard_lines=3)
        (controller := Controller(config, run := Path(name, "run"), Machine())).run("start")
        _make_up(bench, controller, steps := controller.steps)
        shard = next(step for step in steps if "select" in step.revisions)
        student = next(step for step in reversed(steps) if step.phases)
        commands = {
            "`rsl run --dry-run`": (*_RUN, config, "--out", run, "--dry-run"),
            "A shard's job": (_STEP, run, shard.name, shard.version),
            "A student's job": (_STEP, run, student.name, student.version),
        }
        for title, words in commands.items():
            seconds, megabytes = _python(*words)
            found = {"core-s": f"{seconds:.1f}", "peak MB": megabytes}
            yield {f"planning and surveying {len(steps):,} steps": title} | found


def _costs(bench: Workbench, lines: int) -> dict[str, _Cost]:
    """By tool, the mean over those of its steps that have the most lines."""
    with tempfile.TemporaryDirectory() as name:
        config, run = _write_config(bench, Path(name), lines, TEACHERS[:1]), Path(name, "run")
        functions = Path(name, "functions.sh")
        functions.write_text(_FUNCTIONS.format(command(sys.executable, stand_in.__file__)))
        _python(*_RUN, config, "--out", run, "--until", "prepare")
        plan = (controller := Controller(config, run, Machine())).steps
        _make_up(bench, controller, (step for step in plan if step.stage == "base"))
        names = with_ancestors(plan, (step.name for step in plan if step.stage == "e_step_1"))
        found: dict[str, list[_Cost]] = {tool: [] for tool in _TOOLS}
        for step in (x for x in controller.folder.pending(plan) if x.name in names):
            (run / stand_in.SECONDS).write_text("0")
            with mock.patch.dict(os.environ, BASH_ENV=str(functions)):
                _python(_STEP, run, step.name, step.version)
            usage = controller.folder.records(step)[0].usage
            seconds = usage["core_seconds"] - float((run / stand_in.SECONDS).read_text())
            for tool in _TOOLS.keys() & step.revisions:
                if _TOOLS[tool] == _PAPER or step.name.endswith("_0"):
                    found[tool].append(_Cost(min(lines, _TOOLS[tool]), seconds, usage["peak_mb"]))
    return {
        tool: _Cost(x[0].lines, sum(y.seconds for y in x) / len(x), max(y.megabytes for y in x))
        for tool, x in found.items()
    }


def _write_config(bench: Workbench, folder: Path, lines: int, students: str, **rounds: int) -> Path:
    settings = {
        "models": {name: {"arch": "rsl_transformer_base"} for name in TEACHERS},
        "cleaning": {"split_sentences": False},  # It would change the number of lines.
        "rounds": {"count": 1, "own_outputs": "reverse_kl", "selector": "consensus"} | rounds,
        "methods": {"rsl": {"models": list(students)}},
    }
    return write_experiment(bench, folder, lines, _SENTENCES, settings)


def _make_up(bench: Workbench, controller: Controller, steps: Iterable[Step]) -> None:
    """Record steps as done. A model's files are those of a real one, and other outputs say 1."""
    model = min((bench.run / "base").iterdir())
    run, surveyed = controller.folder, controller.folder.survey(controller.steps).values()
    records = (status.record for status in surveyed if status.record)
    checksums = {path: x.checksum for record in records for path, x in record.outputs.items()}
    for step in steps:
        for output in step.outputs:
            (path := run.path / output).parent.mkdir(parents=True, exist_ok=True)
            if (model / path.name).is_file():
                shutil.copy(model / path.name, path)
            else:
                path.write_text("1")
            checksums[output] = checksum(path)
        inputs = {path: checksums[path] for path in step.inputs}
        run.mark_done(step, Status("will run", key=step.key(inputs), inputs=inputs))


def _python(*words: object) -> tuple[float, int]:
    """A module's CPU seconds and peak MB. It is not forked from here, where torch's memory is."""
    program = [sys.executable, "-m", *map(str, words)]
    found = subprocess.check_output([sys.executable, "-c", _MEASURE, *program]).split()
    return float(found[0]), int(found[1])
