"""Making the files of a text pipeline: by learning subwords, or from those of another model."""

import math
import shutil
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from rsl_fairseq.storage import published
from rsl_fairseq.text.dictionary import write_dictionary
from rsl_fairseq.text.parallel import parallel_map
from rsl_fairseq.text.readers.lines import read_aligned
from rsl_fairseq.text.subwords import SUBWORDS
from rsl_fairseq.text.text_pipeline import TextSettings, language_files

# Learning holds its text in memory, so it sees evenly spaced pairs, up to this many.
MOST_PAIRS = 500_000


def learn_vocabulary(
    folder: Path,
    settings: TextSettings,
    bitext: Sequence[Path],
    size: int,
    joint: bool,
    workers: int = 1,
) -> None:
    """Learn from the bitext alone, so that new monolingual text leaves the base models valid."""
    languages = settings.source, settings.target
    tokenizers = list(map(settings.tokenizer, languages))
    with bitext[0].open("rb") as file:
        stride = math.ceil(sum(1 for _ in file) / MOST_PAIRS)
    for sides in [(0, 1)] if joint else [(0,), (1,)]:
        pairs = islice(read_aligned(*bitext), 0, None, stride or 1)
        lines = ((side, pair[side]) for pair in pairs for side in sides)
        words = parallel_map(lambda line: tokenizers[line[0]].split(line[1]), lines, workers)
        _, model = language_files(folder, languages[sides[0]])
        with published(model) as draft:
            symbols = SUBWORDS[settings.subwords].learn(words, size, draft)
        for side in sides:
            dictionary, copy = language_files(folder, languages[side])
            write_dictionary(dictionary, symbols)
            with published(copy) as draft:
                shutil.copyfile(model, draft)
    settings.save(folder)


def adopt_vocabulary(folder: Path, settings: TextSettings, files: Sequence[Path]) -> None:
    """`files` are the source's dictionary and subword model, then the target's."""
    copies = (*language_files(folder, settings.source), *language_files(folder, settings.target))
    for file, copy in zip(files, copies, strict=True):
        with published(copy) as draft:
            shutil.copyfile(file, draft)
    settings.save(folder)
