"""What takes a model's place in the E-step's benchmark. Each call notes its own CPU time."""

import gzip
import random
import sys
import time
from pathlib import Path

import numpy as np

from rsl_fairseq.labels.pseudo_corpus import save_table
from rsl_fairseq.labels.teachers.model import generated_file
from rsl_fairseq.storage import write_lines
from rsl_fairseq.text.dictionary import Dictionary
from rsl_fairseq.text.indexed import read_indexed

SECONDS = Path("stand_in_seconds.txt")
_CHANGED = 0.1  # of a source's subwords


def _generate(work: Path) -> None:
    """A teacher's translation is the source with some subwords changed, so all teachers differ."""
    dictionary, draws = Dictionary(next(work.glob("dict.*"))), random.Random(str(work))
    sources = map(dictionary.pieces, read_indexed(next(work.glob("*.idx")).with_suffix("")))
    rows = ([draws.choice(x) if draws.random() < _CHANGED else y for y in x] for x in sources)
    write_lines(generated_file(work), (f"H-{at}\t0\t{' '.join(x)}" for at, x in enumerate(rows)))


def _score(sources: Path, output: Path, columns: int) -> None:
    with gzip.open(sources) as file:
        save_table(output, -np.random.default_rng(0).random((sum(1 for _ in file), columns)))


if __name__ == "__main__":
    if sys.argv[1] == "score":
        _score(Path(sys.argv[3]), Path(sys.argv[4]), sys.argv.count("--n-best"))
    else:
        _generate(Path(sys.argv[1]))
    SECONDS.write_text(str(time.process_time()))
