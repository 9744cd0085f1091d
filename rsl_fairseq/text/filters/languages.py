"""Finding lines in another language, with no knowledge of languages but the corpus's own.

A line's words are compared under a model of its side and under rival models: random letters, the
other side, and the foreign lines that have been found so far.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from rsl_fairseq.text.filters.scripts import Scripts
from rsl_fairseq.text.filters.word_model import LetterModel, Spellings, WordModel
from rsl_fairseq.text.filters.words import Bags, Mask, Scores

_MARGIN = 6.0  # nats against a line. It is more than one word of ordinary length can give.
_CORE = 0.6  # The most typical lines, from which the first model learns, are this share of all.
_CORE_SAMPLES = 100, 400  # lines
_GROWTH_STEPS = 7
_LIKE = 1 / 3  # A line joins the core from this share of the core's median typicality on.
_SECOND_SCRIPT = 0.1  # From this share of the pairs on, another script belongs to the language.
_ROUNDS = 3


class Words:
    """The words of rows that tell their language: no numbers, and none that both sides share."""

    def __init__(self, bags: Bags) -> None:
        self.spellings = Spellings(bags.vocabulary)
        shared = bags.shared() if len(bags.sides) == 2 else 0
        self.sides = [csr_array((side - shared).multiply(bags.words())) for side in bags.sides]
        # A name or a loanword must not decide a line, so each word's evidence is limited.
        self._limits = 2 * np.sqrt(self.spellings.lengths)

    @cached_property
    def scripts(self) -> list[Scripts]:
        """The scripts of each side."""
        return [Scripts(self.spellings.vocabulary, side) for side in self.sides]

    def evidence(self, side: int, own: Scores, rival: Scores) -> Scores:
        """Return each line's evidence for `own`, in nats, from words' log-probabilities."""
        by_word = np.clip(np.nan_to_num(own - rival), -self._limits, self._limits)
        return np.asarray(self.sides[side] @ by_word)

    def typicality(self, side: int, counts: Scores) -> Scores:
        """Return how like the words with `counts` each line is, from -1 to 1."""
        models = WordModel(self.spellings, counts), LetterModel(self.spellings, counts)
        own, letters = (model.log_probabilities(self.spellings) for model in models)
        return self.evidence(side, own, letters) / np.maximum(self.sides[side] @ self._limits, 1)

    def letter_pairs(self, side: int) -> csr_array:
        """Return the pairs of letters in each line's words, with weights that sum to 1."""
        places = self.spellings.word_numbers, self.spellings.ngrams[1]
        by_word = csr_array((np.ones(len(places[0]), np.float32), places))
        present = (self.sides[side] @ by_word).sign()
        return csr_array(present / np.maximum(present.sum(1), 1)[:, None])

    def counts(self, side: int, lines: Mask) -> Scores:
        """Return in how many of the chosen lines each word is.

        Names in another script do not count, or any text in that script would seem familiar.
        """
        counts = lines.astype(float) @ self.sides[side]
        return np.asarray(counts * self.scripts[side].usual_words(lines))


@dataclass(frozen=True)
class Language:
    """The model of one side's language, and its rivals."""

    own: WordModel
    letters: LetterModel
    foreign: WordModel

    @classmethod
    def learn(cls, words: Words, side: int, own: Mask, foreign: Mask) -> "Language":
        """Return the language of the `own` lines of a side."""
        spellings, counts = words.spellings, words.counts(side, own)
        rival = WordModel(spellings, words.counts(side, foreign))
        return cls(WordModel(spellings, counts), LetterModel(spellings, counts), rival)


class LanguageFilter:
    """Judges pairs with a `Language` for each side, or monolingual lines with the first of two."""

    def __init__(self, languages: Sequence[Language]) -> None:
        self._languages = languages

    @classmethod
    def for_bitext(cls, bags: Bags) -> "LanguageFilter":
        """Learn from a sample of pairs, of which most must be in the right languages."""
        words = Words(bags)
        cores, every = _cores(words), np.ones(len(bags), bool)
        own = np.array([_grown(words, side, cores[side], every) for side in (0, 1)])
        foreign = np.zeros_like(own)
        for _ in range(_ROUNDS):
            learned = cls([Language.learn(words, at, own[at], foreign[at]) for at in (0, 1)])
            evidence, _ = learned._evidence(words)
            wrong = _is_wrong(evidence)
            own, foreign = ~wrong & (evidence > 0), wrong & (evidence < 0)
        return cls([Language.learn(words, at, own[at], foreign[at]) for at in (0, 1)])

    @classmethod
    def for_monolingual(
        cls, lines: Sequence[str], same_side: Sequence[str], other_side: Sequence[str]
    ) -> "LanguageFilter":
        """Learn from a sample of monolingual `lines`, and from the two sides of a clean bitext."""
        parts = lines, same_side, other_side
        words = Words(Bags.of([(line,) for part in parts for line in part]))
        is_mono, is_same, is_other = np.repeat(np.eye(3, dtype=bool), list(map(len, parts)), 1)
        own = is_same | is_mono & _grown(words, 0, is_same, ~is_other)
        foreign = np.zeros_like(own)
        other = Language.learn(words, 0, is_other, foreign)
        for _ in range(_ROUNDS):
            evidence, _ = cls([Language.learn(words, 0, own, foreign), other])._evidence(words)
            own = is_same | is_mono & (evidence[0] > _MARGIN)
            foreign = is_mono & _is_wrong(evidence)
        return cls([Language.learn(words, 0, own, foreign), other])

    def judge(self, bags: Bags) -> tuple[Mask, Mask]:
        """Return which rows are swapped, and which have a wrong language for that or any reason."""
        evidence, against_other_side = self._evidence(Words(bags))
        wrong = _is_wrong(evidence)
        return wrong & ((against_other_side < 0).sum(0) == 2), wrong

    def _evidence(self, words: Words) -> tuple[Scores, Scores]:
        """By side and row, the evidence against the best rival, and against the other side."""
        owns = [language.own.log_probabilities(words.spellings) for language in self._languages]
        found = []
        for side, language in enumerate(self._languages[: len(words.sides)]):
            rivals = [owns[1 - side]]
            rivals += [
                model.log_probabilities(words.spellings)
                for model in (language.letters, language.foreign)
            ]
            found.append([words.evidence(side, owns[side], rival) for rival in rivals])
        by_rival = np.array(found)
        return by_rival.min(1), by_rival[:, 0]


def _is_wrong(evidence: Scores) -> Mask:
    return np.asarray(np.minimum(evidence, 0).sum(0) < -_MARGIN)


def _cores(words: Words) -> Mask:
    """By side, the most typical lines of the usual script, and of a frequent second one."""
    scripts = list(zip(*(side.of_lines() for side in words.scripts), strict=True))
    counts = Counter(filter(all, scripts))
    cores = np.zeros((2, len(scripts)), bool)
    for pair, count in counts.items():
        usual = counts.most_common(1)[0][0]
        differing = [side for side in (0, 1) if pair[side] != usual[side]]
        if pair == usual or (len(differing) == 1 and count >= _SECOND_SCRIPT * counts.total()):
            members = np.array([each == pair for each in scripts])
            for side in differing or (0, 1):
                cores[side] |= _core(words, side, members)
    return cores


def _core(words: Words, side: int, members: Mask) -> Mask:
    """The most typical lines: first by pairs of letters, in which each line has one vote, and then
    by models of so few lines that they learn too little of any minority language."""
    profiles = words.letter_pairs(side)
    core = members
    for _ in range(_ROUNDS):
        scores = profiles @ (core.astype(float) @ profiles)
        core = members & (scores >= np.quantile(scores[members], 1 - _CORE))
    for size in _CORE_SAMPLES:
        few = core & (np.cumsum(core) <= size)
        scores = words.typicality(side, words.counts(side, few))
        core = members & (scores >= np.quantile(scores[members], 1 - _CORE))
    return core


def _grown(words: Words, side: int, core: Mask, candidates: Mask) -> Mask:
    """Other topics, dialects and spellings are reached step by step. Other languages are not."""
    for _ in range(_GROWTH_STEPS):
        scores = words.typicality(side, words.counts(side, core))
        if core.any():
            core = candidates & (scores > _LIKE * np.median(scores[core]))
    return core
