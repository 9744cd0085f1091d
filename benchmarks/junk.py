"""Public corpora, and copies of them in which a fifth of the pairs are junk."""

import random
from itertools import cycle
from pathlib import Path

from rsl_fairseq.text.readers.corpus import Corpus
from rsl_fairseq.text.readers.lines import Row

# Each corpus's files in the data folder, its languages, and the corpus of its foreign pairs.
CORPORA = {
    "multi30k": ("multi30k/task1/train.{}.gz", ("en", "de"), "guarani"),
    "wixarika": ("americasnlp/train.{}.gz", ("es", "hch"), "multi30k"),
    "nahuatl": ("americasnlp/related/es-nah.{}.gz", ("es", "nah"), "finnish"),
    "raramuri": ("americasnlp/related/es-tar.{}.gz", ("es", "tar"), "tico19"),
    "guarani": ("americasnlp/related/es-gn.{}.gz", ("es", "gn"), "tico19"),
    "finnish": ("formats/newstest2016-enfi.{}", ("en", "fi"), "wixarika"),
    "tico19": ("formats/tico19.en-fr.tmx.gz", ("en", "fr"), "guarani"),
    "tatoeba": ("tatoeba/cmn-eng.tsv.gz", ("en", "zh"), "nahuatl"),
}
KINDS = "copy", "wrong language", "swapped", "misaligned"
PAIRS = 12_500  # at most, of which 10,000 stay as they are


def read_corpus(data: Path, name: str) -> list[Row]:
    """Return the distinct pairs of one of `CORPORA` that have two sides."""
    pattern, languages, _ = CORPORA[name]
    files = tuple(dict.fromkeys(data / pattern.format(code) for code in languages))
    columns = ("1", "2") if name == "tatoeba" else ()
    rows = (row[:2] for row in Corpus(files, languages, columns=columns).rows())
    return list(dict.fromkeys(filter(all, rows)))


def with_junk(pairs: list[Row], foreign: list[Row], seed: int) -> list[tuple[str, Row]]:
    """Return random `pairs`, each with its kind: `clean` for four fifths, or one of `KINDS`.

    Half of the pairs in a wrong language are `foreign` pairs, and half have a foreign target.
    """
    draw = random.Random(seed)
    pairs = draw.sample(pairs, min(PAIRS, len(pairs)))
    junk = len(pairs) // 5
    labelled = [("clean", pair) for pair in pairs[junk:]]
    for at, (kind, other) in enumerate(zip(cycle(KINDS), draw.sample(foreign, junk))):
        source, target = pairs[at]
        forms = {
            "copy": (source, source),
            "wrong language": other if at % 8 < 4 else (source, other[1]),
            "swapped": (target, source),
            "misaligned": (source, pairs[at - 1][1]),
        }
        labelled.append((kind, forms[kind]))
    draw.shuffle(labelled)
    return labelled
