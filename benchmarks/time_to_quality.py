"""Usage: python -m benchmarks.time_to_quality MULTI30K OUT

The core-hours and dev BLEU of a whole run from raw text: of `rsl init`'s default without its
controls, of release 2's, and of a stock Transformer with back-translation that gets our time.
"""

import os
import subprocess
import sys
from pathlib import Path
from typing import Annotated, Any

import sacrebleu
import typer
import yaml
from tabulate import tabulate

from benchmarks.stock_pipeline import stock_translations
from rsl_fairseq.experiment.execution.migration.readers import open_run
from rsl_fairseq.shell import USER_DIR
from rsl_fairseq.text.readers.lines import read_lines

RELEASE_2 = "2d3c5cc"
_FILES = "train.en train.de --langs en-de --dev val.en --dev val.de --test test2016.en"
_FILES += " --test test2016.de --mono-source mono.en --mono-source more.en --mono-target more.de"


def main(
    multi30k: Annotated[Path, typer.Argument(help="What scripts/fetch_multi30k.sh has filled.")],
    out: Annotated[Path, typer.Argument(help="For the runs. The same command resumes them.")],
    updates: Annotated[
        int | None, typer.Option(help="For a quick trial: the updates of each training.")
    ] = None,
) -> None:
    """Run the three on this machine's CPU, and print a row for each."""
    multi30k, out = multi30k.resolve(), out.resolve()
    (old := out / "release_2").mkdir(parents=True, exist_ok=True)
    archive = subprocess.check_output(["git", "archive", RELEASE_2], cwd=USER_DIR.parent)
    subprocess.run(["tar", "-x"], input=archive, cwd=old, check=True)
    ours = _default_run(USER_DIR.parent, multi30k, out / "ours", updates)
    found = {
        "This release": ours,
        "Release 2": _default_run(old, multi30k, old, updates),
        "Stock Transformer": stock_translations(multi30k, out / "stock", seconds=ours[0]),
    }
    bleu = sacrebleu.BLEU(references=[list(read_lines(multi30k / "val.de"))])
    rows = [
        {
            "system": name,
            "core-hours": f"{seconds / 3600:.2f}",
            "over ours": f"{seconds / ours[0]:.2f}",
            "dev BLEU": f"{bleu.corpus_score(lines, None).score:.2f}",
        }
        for name, (seconds, lines) in found.items()
    ]
    print(tabulate(rows, "keys", "pipe", disable_numparse=True), bleu.get_signature(), sep="\n")


def _default_run(
    code: Path, multi30k: Path, folder: Path, updates: int | None
) -> tuple[float, list[str]]:
    """The core-seconds of `rsl` with the package in `code`, and its kept model's dev output."""

    def rsl(*words: object, **options: Any) -> Any:
        program = [sys.executable, "-m", "rsl_fairseq", *map(str, words)]
        more = {"PYTHONPATH": str(code), "CUDA_VISIBLE_DEVICES": ""}
        options = {"stdout": sys.stderr} | options
        return subprocess.run(program, cwd=multi30k, env=os.environ | more, check=True, **options)

    folder.mkdir(exist_ok=True)
    drafted, config = folder / "drafted.yaml", folder / "rsl.yaml"
    if not drafted.exists():
        rsl("init", *_FILES.split(), "--out", drafted, *(["--updates", updates] if updates else []))
    settings = yaml.safe_load(drafted.read_text()) | {"methods": ["rsl"]}
    config.write_text(yaml.safe_dump(settings, sort_keys=False))
    rsl("run", config, "--out", folder / "run")
    run = open_run(folder / "run")
    seconds = sum(each.usage.get("core_seconds", 0) for each in run.survey(run.plan()).values())
    dev = (multi30k / "val.en").read_bytes()
    output = rsl("translate", run.path / "best", input=dev, stdout=subprocess.PIPE).stdout
    return seconds, output.decode().splitlines()


if __name__ == "__main__":
    typer.run(main)
