"""How the dev set differs from the bitext, from which `rsl init` chooses edits and a metric."""

import statistics
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

import regex

from rsl_fairseq.inference.bleu_tokenizers import bleu_tokenizer

_VOCABULARY_LINES = 100_000
_NAME = regex.compile(r"\b[\p{Lu}\d]\w*")


class DevTraits(NamedTuple):
    source_length: float  # the mean, in characters
    copied_names: float  # the share of its pairs that have a name or number new to the bitext
    word_length: float = 0  # of the target's words, in characters; 0 if it has no spaces
    unseen_words: float = 0  # the share of the target's words that the bitext lacks


def dev_traits(
    dev: Sequence[Sequence[str]], bitext: Iterable[Sequence[str]], language: str
) -> DevTraits:
    """Return the traits of dev's rows. `language` is the target's."""
    references = {row[1] for row in dev}
    has_spaces = bleu_tokenizer(language, sorted(references)) == "13a"
    words = [word for line in references for word in _words(line)] if has_spaces else []
    names = [{x.lower() for x in _NAME.findall(row[0]) if x in row[1]} for row in dev]
    unseen, new_names = set(words), set[str]().union(*names)
    for row in islice(bitext, _VOCABULARY_LINES):
        if row[1] not in references:
            unseen.difference_update(_words(row[1]))
            new_names.difference_update(regex.findall(r"\w+", row[0].lower()))
    traits = DevTraits(
        statistics.mean(len(row[0]) for row in dev),
        statistics.mean(not each.isdisjoint(new_names) for each in names),
    )
    if not words:
        return traits
    length, share = statistics.mean(map(len, words)), statistics.mean(x in unseen for x in words)
    return traits._replace(word_length=length, unseen_words=share)


def _words(line: str) -> list[str]:
    words = (word.strip(".,;:!?") for word in line.lower().split())
    return [word for word in words if any(map(str.isalpha, word))]
