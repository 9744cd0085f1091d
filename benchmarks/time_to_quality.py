"""Usage: python -m benchmarks.time_to_quality MULTI30K OUT [--hours H]... [--no-release-2]

The time and dev BLEU of whole runs from raw text: of `rsl init --hours H`, of a stock Transformer
with back-translation that gets the core-hours of the shortest of those, and of release 2's default
without its controls.
"""

import logging
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import sacrebleu
import typer
import yaml
from matplotlib.figure import Figure
from tabulate import tabulate

from benchmarks.commands import time_of_children
from benchmarks.stock_pipeline import stock_translations
from rsl_fairseq.shell import USER_DIR
from rsl_fairseq.storage import read_json, write_json
from rsl_fairseq.text.readers.lines import read_lines

_RELEASE_2 = "2d3c5cc"
_FILES = "train.en train.de --langs en-de --dev val.en --dev val.de --test test2016.en"
_FILES += " --test test2016.de --mono-source mono.en --mono-source more.en --mono-target more.de"
_OURS, _STOCK = "rsl init --hours", "stock Transformer with back-translation"


class Measured(NamedTuple):
    wall_seconds: float
    core_seconds: float
    dev: list[str]  # the translations


def main(
    multi30k: Annotated[Path, typer.Argument(help="What scripts/fetch_multi30k.sh has filled.")],
    out: Annotated[Path, typer.Argument(help="For the runs and the plot, budgets.png.")],
    hours: Annotated[
        list[float] | None, typer.Option(help="A budget. By default 0.5, 1 and 2.")
    ] = None,
    release_2: Annotated[bool, typer.Option(help="It takes 3 core-hours or more.")] = True,
) -> None:
    """Do the runs on this machine's CPU, and print a row for each.

    The same command keeps the finished runs. An unfinished one starts again, so its time is whole.
    """
    logging.disable(logging.WARNING)
    multi30k, out = multi30k.resolve(), out.resolve()
    found: dict[tuple[str, float | None], Measured] = {}
    for budget in (budgets := sorted(hours or (0.5, 1, 2))):
        ours = partial(_fitted_run, multi30k, budget)
        found[_OURS, budget] = _once(out / f"hours_{budget:g}", ours)
    stock = partial(_stock_run, multi30k, found[_OURS, budgets[0]].core_seconds)
    found[_STOCK, budgets[0]] = _once(out / f"stock_{budgets[0]:g}", stock)
    if release_2:
        found["release 2", None] = _once(out / "release_2", partial(_release_2_run, multi30k))
    bleu = sacrebleu.BLEU(references=[list(read_lines(multi30k / "val.de"))])
    scores = {key: bleu.corpus_score(each.dev, None).score for key, each in found.items()}
    rows = [
        {
            "system": system,
            "budget, hours": f"{budget:g}" if budget else "",
            "wall hours": f"{each.wall_seconds / 3600:.2f}",
            "core-hours": f"{each.core_seconds / 3600:.2f}",
            "dev BLEU": f"{scores[system, budget]:.2f}",
        }
        for (system, budget), each in found.items()
    ]
    print(tabulate(rows, "keys", "pipe", disable_numparse=True), bleu.get_signature(), sep="\n")
    _plot(scores, out / "budgets.png")


def _once(folder: Path, run: Callable[[Path], Measured]) -> Measured:
    """What an earlier call has measured in the folder, or else what `run` measures there."""
    if not (record := folder / "measured.json").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        write_json(record, run(folder)._asdict())
    return Measured(**read_json(record))


def _fitted_run(multi30k: Path, hours: float, folder: Path) -> Measured:
    rsl = partial(_rsl, USER_DIR.parent, multi30k)
    rsl("init", *_FILES.split(), "--hours", hours, "--out", folder / "rsl.yaml")
    return _timed_run(rsl, multi30k, folder)


def _release_2_run(multi30k: Path, folder: Path) -> Measured:
    archive = subprocess.check_output(["git", "archive", _RELEASE_2], cwd=USER_DIR.parent)
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    rsl = partial(_rsl, folder, multi30k)
    rsl("init", *_FILES.split(), "--out", config := folder / "rsl.yaml")
    settings = yaml.safe_load(config.read_text()) | {"methods": ["rsl"]}
    config.write_text(yaml.safe_dump(settings, sort_keys=False))
    return _timed_run(rsl, multi30k, folder)


def _stock_run(multi30k: Path, core_seconds: float, folder: Path) -> Measured:
    spent, dev = stock_translations(multi30k, folder, core_seconds)
    return Measured(spent, spent, dev)  # It has one thread.


def _timed_run(rsl: Callable[..., bytes], multi30k: Path, folder: Path) -> Measured:
    """The times of the whole `rsl run` command, and the kept model's translations."""
    wall, cores = time.monotonic(), time_of_children()
    rsl("run", folder / "rsl.yaml", "--out", folder / "run")
    wall, cores = time.monotonic() - wall, time_of_children() - cores
    dev = (multi30k / "val.en").read_bytes()
    output = rsl("translate", folder / "run" / "best", input=dev, stdout=subprocess.PIPE)
    return Measured(wall, cores, output.decode().splitlines())


def _rsl(code: Path, multi30k: Path, *words: object, **options: Any) -> bytes:
    """Run `rsl` on the CPU, with the package that is in `code`."""
    program = [sys.executable, "-m", "rsl_fairseq", *map(str, words)]
    variables = os.environ | {"PYTHONPATH": str(code), "CUDA_VISIBLE_DEVICES": ""}
    options = {"stdout": sys.stderr} | options
    return subprocess.run(program, cwd=multi30k, env=variables, check=True, **options).stdout


def _plot(scores: dict[tuple[str, float | None], float], file: Path) -> None:
    figure = Figure((5.5, 3.2), dpi=130, layout="constrained")
    axes = figure.subplots()
    for system in dict.fromkeys(name for name, _ in scores):
        points = {budget: x for (name, budget), x in scores.items() if name == system}
        if None in points:
            axes.axhline(points[None], color="grey", linestyle="--", label=system)
        else:
            axes.plot(list(points), list(points.values()), "o-", label=system)
    budgets = sorted({budget for _, budget in scores if budget})
    axes.set_xticks(budgets, [f"{budget:g}" for budget in budgets])
    axes.set(xlabel="budget, hours", ylabel="dev BLEU")
    axes.legend()
    figure.savefig(file)


if __name__ == "__main__":
    typer.run(main)
