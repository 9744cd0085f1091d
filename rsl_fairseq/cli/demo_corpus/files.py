"""The demo's input files."""

import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from rsl_fairseq.cli.demo_corpus.grammar import Grammar, Phrase
from rsl_fairseq.storage import published, write_lines

# So few pairs show the words, but not the genders, cases and word order that the German text has.
SIZES = {"train": 300, "dev": 200, "test": 500, "mono": 1500, "mono_target": 4000}


def write_corpus(folder: Path, sizes: Mapping[str, int] = SIZES) -> None:
    """Write `synthetic.SPLIT.en` and `.de`, or of `mono` and `mono_target` only one of the two.

    No sentence occurs twice.
    """
    grammar, seen = Grammar(seed=1), set()
    for split, size in sizes.items():
        pairs: list[Phrase] = []
        while len(pairs) < size:
            if (pair := grammar.sentence()).english not in seen:
                seen.add(pair.english)
                pairs.append(pair)
        if split != "mono_target":
            write_lines(folder / f"synthetic.{split}.en", (pair.english for pair in pairs))
        if split != "mono":
            write_lines(folder / f"synthetic.{split}.de", (pair.german for pair in pairs))


def write_experiment(folder: Path) -> Path:
    """Write those of the demo's files that `folder` lacks, and return the path of its config.

    Files that are there stay as they are, since the user may have edited them.
    """
    with tempfile.TemporaryDirectory() as fresh:
        write_corpus(Path(fresh))
        for file in [*Path(fresh).iterdir(), Path(__file__).with_name("demo.yaml")]:
            if not (folder / file.name).exists():
                with published(folder / file.name) as draft:
                    shutil.copyfile(file, draft)
    return folder / "demo.yaml"
