"""The demo's input files."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from rsl_fairseq.cli.demo_corpus.grammar import Grammar, Phrase
from rsl_fairseq.storage import write_lines

SIZES = {"train": 600, "dev": 200, "test": 200, "mono": 3000}


def write_corpus(folder: Path, sizes: Mapping[str, int] = SIZES) -> None:
    """`synthetic.SPLIT.en` and `.de`. No sentence occurs twice, and `mono` has no German."""
    grammar, seen = Grammar(seed=1), set()
    for split, size in sizes.items():
        pairs: list[Phrase] = []
        while len(pairs) < size:
            if (pair := grammar.sentence()).english not in seen:
                seen.add(pair.english)
                pairs.append(pair)
        write_lines(folder / f"synthetic.{split}.en", (pair.english for pair in pairs))
        if split != "mono":
            write_lines(folder / f"synthetic.{split}.de", (pair.german for pair in pairs))


def write_experiment(folder: Path) -> Path:
    """The corpus, and beside it the config, whose path is returned."""
    write_corpus(folder)
    return Path(shutil.copyfile(Path(__file__).with_name("demo.yaml"), folder / "demo.yaml"))
