"""Making the files of a text pipeline: by learning subwords, or from those of another model."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from rsl_fairseq.errors import UserError
from rsl_fairseq.storage import copy_file, published, write_lines
from rsl_fairseq.text.dictionary import Dictionary, write_dictionary
from rsl_fairseq.text.language.codes import has_many_characters
from rsl_fairseq.text.parallel import parallel_map
from rsl_fairseq.text.placeholders import PLACEHOLDERS, pair_tag
from rsl_fairseq.text.readers.lines import read_aligned
from rsl_fairseq.text.subwords import SUBWORDS, foreign_escapes, marked_as
from rsl_fairseq.text.text_pipeline import SETTINGS, TextSettings, language_files

# Learning holds its text in memory, so it sees evenly spaced pairs, up to this many.
MOST_PAIRS = 500_000
# The text of all related corpora that learning sees, over the bitext's. They add as many subwords.
RELATED_SHARE = 0.5


def default_size(languages: Sequence[str], pairs: int) -> int:
    """Return a number of subwords that suits a bitext of so many pairs.

    It is 2,000 for 10,000 pairs, 9,000 for 200,000, and 32,000 from 2.6 million on.
    """
    minimum = 8000 if any(map(has_many_characters, languages)) else 1000
    return min(max(round(math.sqrt(pairs) / 2) * 40, minimum), 32_000)


def learn_vocabulary(
    folder: Path,
    settings: TextSettings,
    bitext: Sequence[Path],
    size: int | None,
    joint: bool,
    workers: int = 1,
    placeholders: bool = False,
    related: Mapping[tuple[str, str], Sequence[Path]] = {},
) -> None:
    """Learn subwords from the two files of a bitext, and write a text pipeline into `folder`.

    Monolingual text is not used, so that more of it leaves the base models valid. With
    `placeholders`, each dictionary ends in the symbols that `fairseq-train --span-share` needs.
    `related` has the two files of other language pairs. Those get a tag for each direction.
    """
    languages = settings.source, settings.target
    tokenizers = list(map(settings.tokenizer, languages))
    with bitext[0].open("rb") as file:
        count = sum(1 for _ in file)
    stride, growth = math.ceil(count / MOST_PAIRS), 1 + RELATED_SHARE if related else 1
    size = size or round(default_size(languages, count) * growth)
    budget = RELATED_SHARE * _bytes(bitext) / (stride or 1) / (len(related) or 1)
    for sides in [(0, 1)] if joint else [(0,), (1,)]:
        pairs = chain(
            _every(stride, bitext),
            *(_every(math.ceil(_bytes(files) / budget), files) for files in related.values()),
        )
        lines = ((side, pair[side]) for pair in pairs for side in sides)
        words = parallel_map(lambda line: tokenizers[line[0]].split(line[1]), lines, workers)
        _, model = language_files(folder, languages[sides[0]])
        with published(model) as draft:
            symbols = SUBWORDS[settings.subwords].learn(words, size, draft)
        if placeholders:
            symbols += PLACEHOLDERS
        symbols += dict.fromkeys(pair_tag(*x) for pair in related for x in (pair, pair[::-1]))
        for side in sides:
            dictionary, copy = language_files(folder, languages[side])
            write_dictionary(dictionary, symbols)
            copy_file(model, copy)
    settings.save(folder)


def _every(stride: int, files: Sequence[Path]) -> Iterator[Sequence[str]]:
    return islice(read_aligned(*files), 0, None, stride or 1)


def _bytes(files: Sequence[Path]) -> int:
    return sum(file.stat().st_size for file in files)


def adopt_vocabulary(folder: Path, settings: TextSettings, files: Sequence[Path]) -> None:
    """Write a text pipeline into `folder` from the vocabulary of a model that exists already.

    `files` are the source's dictionary and subword model, then the target's, or the two
    dictionaries alone. That model's text is tokenized and escaped as it was in its training.
    """
    sides, symbols = (files[: len(files) // 2], files[len(files) // 2 :]), list[str]()
    for language, (dictionary, *model) in zip(
        (settings.source, settings.target), sides, strict=True
    ):
        symbols += (own := Dictionary(dictionary).symbols)
        copies = language_files(folder, language)
        copy_file(dictionary, copies[0])
        if model:
            SUBWORDS[settings.subwords](model[0], own)  # So that an error names the user's file.
            copy_file(model[0], copies[1])
        elif (kind := marked_as(own) or "bpe") != settings.subwords:
            raise UserError(
                f"{dictionary} is not of {settings.subwords}. Set text.subwords to {kind}."
            )
        else:
            write_lines(copies[1], [])
    home = files[1].parent
    if files[1].name.startswith("subwords.") and (home / SETTINGS).exists():
        stored = TextSettings.load(home)
        tokenization, escapes = stored.tokenization, stored.escapes
    else:
        tokenization, escapes = 1, foreign_escapes(settings.subwords, symbols)
    replace(settings, tokenization=tokenization, escapes=escapes).save(folder)
