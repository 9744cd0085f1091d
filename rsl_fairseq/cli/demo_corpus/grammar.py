"""Sentence pairs with agreement, case and German word order."""

import random
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from rsl_fairseq.cli.demo_corpus import lexicon
from rsl_fairseq.cli.demo_corpus.lexicon import Noun

Word = TypeVar("Word")

# By case, for masculine, feminine, neuter and plural.
_THE = {"nom": "der die das die", "acc": "den die das die", "dat": "dem der dem den"}
_MY = {
    "nom": "mein meine mein meine",
    "acc": "meinen meine mein meine",
    "dat": "meinem meiner meinem meinen",
}
_AFTER_THE = {"nom": "e e e en", "acc": "en e e en", "dat": "en en en en"}
_AFTER_MY = {"nom": "er e es en", "acc": "en e es en", "dat": "en en en en"}


class Phrase(NamedTuple):
    english: str
    german: str


class Clause(NamedTuple):
    english: str
    subject: str  # This and the rest are German.
    finite_verb: str
    rest: str


def noun_phrase(
    noun: Noun, determiner: str, adjective: Sequence[str] | None, case: str, plural: bool
) -> Phrase:
    """Return a noun phrase in both languages. `determiner` is the, my or, in the singular, a."""
    form = 3 if plural else "mfn".index(noun.gender)
    articles, endings = (_THE, _AFTER_THE) if determiner == "the" else (_MY, _AFTER_MY)
    english = [noun.english_plural if plural else noun.english]
    german = [noun.german_plural if plural else noun.german]
    if plural and case == "dat" and not german[0].endswith("n"):
        german[0] += "n"
    if adjective:
        english.insert(0, adjective[0])
        german.insert(0, adjective[1] + endings[case].split()[form])
    article = articles[case].split()[form]
    if determiner == "a":
        article = article.removeprefix("m")
        determiner = "an" if english[0][0] in "aeiou" else "a"
    return Phrase(" ".join([determiner, *english]), " ".join([article, *german]))


class Grammar:
    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed)

    def sentence(self) -> Phrase:
        main = self._clause()
        english, german = main.english, f"{main.subject} {main.finite_verb} {main.rest}"
        if self._chance(0.3):  # The verb stays second, so the subject moves behind it.
            adverb = self._draw(lexicon.ADVERBS)
            english = f"{adverb[0]} {english}"
            german = f"{adverb[1]} {main.finite_verb} {main.subject} {main.rest}"
        if self._chance(0.25):  # In a subordinate clause, the verb comes last.
            conjunction, clause = self._draw(lexicon.CONJUNCTIONS), self._clause()
            english += f" {conjunction[0]} {clause.english}"
            german += f", {conjunction[1]} {clause.subject} {clause.rest} {clause.finite_verb}"
        return Phrase(*(f"{text[0].upper()}{text[1:]}." for text in (english, german)))

    def _clause(self) -> Clause:
        plural, verb = self._chance(0.3), self._draw(lexicon.VERBS)
        subject = self._phrase(lexicon.BEINGS, "nom", plural)
        nouns = lexicon.BEINGS if verb.case == "dat" or self._chance(0.3) else lexicon.THINGS
        english, rest = self._phrase(nouns, verb.case, self._chance(0.3))
        if self._chance(0.25):
            preposition = self._draw(lexicon.PREPOSITIONS)
            place = self._phrase(lexicon.THINGS, "dat", self._chance(0.3))
            english += f" {preposition[0]} {place.english}"
            rest += f" {preposition[1]} {place.german}"
        tense = self._draw(["present", "modal", "perfect"])
        if tense == "present":
            verbs = verb.english if plural else verb.english_third
            finite = verb.german if plural else verb.german_third
        elif tense == "modal":
            modal = self._draw(lexicon.MODALS)
            verbs, finite = f"{modal[0]} {verb.english}", modal[1 + plural]
            rest += f" {verb.german}"
        else:
            auxiliary, finite = ("have", "haben") if plural else ("has", "hat")
            verbs = f"{auxiliary} {verb.english_participle}"
            rest += f" {verb.german_participle}"
        return Clause(f"{subject.english} {verbs} {english}", subject.german, finite, rest)

    def _phrase(self, nouns: Sequence[Noun], case: str, plural: bool) -> Phrase:
        determiner = self._draw(["the", "my"] if plural else ["the", "a", "my"])
        adjective = self._draw(lexicon.ADJECTIVES) if self._chance(0.35) else None
        return noun_phrase(self._draw(nouns), determiner, adjective, case, plural)

    def _draw(self, words: Sequence[Word]) -> Word:
        return self._random.choices(words, [1 / (rank + 2) for rank in range(len(words))])[0]

    def _chance(self, probability: float) -> bool:
        return self._random.random() < probability
