"""Usage: python -m benchmarks.cleaning removed|speed|models DATA, where DATA has the corpora."""

import random
import resource
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer
import yaml
from tabulate import tabulate

from benchmarks.junk import CORPORA, KINDS, read_corpus, with_junk
from rsl_fairseq.storage import write_lines
from rsl_fairseq.text.cleaning import Cleaner, HeldOut
from rsl_fairseq.text.filters import FILTERS
from rsl_fairseq.text.readers.corpus import Corpus
from rsl_fairseq.text.readers.lines import Row

app = typer.Typer()
Data = Annotated[
    Path, typer.Argument(help="A folder with the files that benchmarks/junk.py names.")
]
_ALL_OFF = dict.fromkeys([*FILTERS, "list_removed"], False)


@app.command()
def removed(
    data: Data,
    corpus: Annotated[list[str] | None, typer.Option(help="By default all.")] = None,
    seed: int = 1,
) -> None:
    """Print the share of each kind of pair that the filters remove, with a fifth of junk."""
    table = []
    for name in corpus or CORPORA:
        _, languages, foreign = CORPORA[name]
        pairs = read_corpus(data, name)
        kinds, rows = zip(*with_junk(pairs, read_corpus(data, foreign), seed), strict=True)
        outcomes = zip(kinds, _outcomes(rows, languages), strict=True)
        gone, total = (
            Counter(kind for kind, outcome in outcomes if outcome != "kept"),
            Counter(kinds),
        )
        shares = {kind: f"{gone[kind] / total[kind]:.1%}" for kind in (*KINDS, "clean")}
        untouched = sum(outcome != "kept" for outcome in _outcomes(pairs, languages)) / len(pairs)
        table.append(
            {
                "corpus": name,
                "pairs": f"{len(rows):,}",
                **shares,
                "without junk": f"{untouched:.1%}",
            }
        )
    print(tabulate(table, "keys", "pipe", disable_numparse=True))


@app.command()
def speed(data: Data, pairs: int = 1_000_000) -> None:
    """Print the core-seconds of `prepare` with and without the filters, on noisy Multi30k.

    Each line has two random sentences, so that the lines are distinct and as long as news is.
    """
    draw, multi30k = random.Random(1), read_corpus(data, "multi30k")
    noisy = [row for _, row in with_junk(multi30k, read_corpus(data, "guarani"), 1)]
    joined = (zip(draw.choice(noisy), draw.choice(multi30k), strict=True) for _ in range(pairs))
    seconds = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _write_bitext(folder / "train", [tuple(map(" ".join, sides)) for sides in joined])
        for title, cleaning in {"without filters": _ALL_OFF, "with filters": {}}.items():
            before = _core_seconds()
            _run(data, folder / title, folder / "train", cleaning, "--until", "prepare")
            seconds[title] = _core_seconds() - before
            print(f"{title}: {seconds[title]:.0f} core-seconds", flush=True)
    print(f"ratio: {seconds['with filters'] / seconds['without filters']:.2f}")


@app.command()
def models(data: Data, out: Path = Path("runs/cleaning"), updates: int = 2000) -> None:
    """Train a model on 10,000 clean pairs of Multi30k, on those with junk, and on that cleaned."""
    labelled = with_junk(read_corpus(data, "multi30k"), read_corpus(data, "guarani"), 1)
    _write_bitext(out / "clean", [row for kind, row in labelled if kind == "clean"])
    _write_bitext(out / "noisy", [row for _, row in labelled])
    runs = {"clean": ("clean", _ALL_OFF), "noisy": ("noisy", _ALL_OFF), "cleaned": ("noisy", {})}
    for name, (text, cleaning) in runs.items():
        _run(data, out / name, out / text, cleaning, updates=updates)
        subprocess.run([sys.executable, "-m", "rsl_fairseq", "report", out / name], check=True)


def _outcomes(rows: Iterable[Row], languages: tuple[str, str]) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        files = _write_bitext(Path(folder, "train"), list(rows))
        cleaner = Cleaner([Corpus(files, languages)], (0, 1), FILTERS)
        cleaner.learn()
        return [entry.outcome for entry in cleaner.entries(HeldOut())]


def _write_bitext(prefix: Path, rows: list[Row]) -> tuple[Path, Path]:
    files = prefix.with_suffix(".source"), prefix.with_suffix(".target")
    for side, path in enumerate(files):
        write_lines(path, (row[side] for row in rows))
    return files


def _run(
    data: Path, run: Path, bitext: Path, cleaning: dict[str, Any], *words: str, updates: int = 2000
) -> None:
    def multi30k(split: str) -> dict[str, str]:
        prefix = data.resolve() / "multi30k/task1" / split
        return {"source": f"{prefix}.en.gz", "target": f"{prefix}.de.gz"}

    train = {side: f"{bitext.resolve()}.{side}" for side in ("source", "target")}
    test = {"flickr2016": multi30k("test_2016_flickr")}
    settings = {
        "languages": {"source": "en", "target": "de"},
        "data": {"train": train, "dev": multi30k("val"), "test": test},
        "cleaning": cleaning,
        "models": {"dynamicconv": {"arch": "rsl_dynamicconv_micro"}},
        "training": {"max_updates": updates},
        "rounds": {"count": 0},
    }
    write_lines(config := run.with_suffix(".yaml"), [yaml.safe_dump(settings)])
    command = [sys.executable, "-m", "rsl_fairseq", "run", str(config), "--out", str(run), *words]
    subprocess.run(command, stdout=sys.stderr, check=True)


def _core_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


if __name__ == "__main__":
    app()
