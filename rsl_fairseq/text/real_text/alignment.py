"""Finding which word of a translation stands for which word of its source.

The model is its own dictionary: it translates each source word by itself, and the word of the
sentence's translation that is spelled most like the result is taken to be its counterpart.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache

from rsl_fairseq.text.real_text.words import Word, split_words

Hints = Mapping[str, float]  # possible translations of a word, in small letters, with weights
_MIN_SIMILARITY = 0.45
_DISTANCE_PENALTY = 0.6  # for a word that moves from one end of the sentence to the other
_SHORTEST_PART = 4  # letters of a compound


def hints_from(translations: Sequence[str]) -> Hints:
    """Return the words in a word's translations. The more of them have one, the more it weighs."""
    words = ({x.text.lower() for x in split_words(t) if not x.is_punctuation} for t in translations)
    counts = Counter(word for each in words for word in sorted(each))
    return {word: 0.6 + 0.4 * count / len(translations) for word, count in counts.items()}


def align(source: Sequence[Word], target: Sequence[Word], hints: Sequence[Hints]) -> None:
    """Add to the `sources` of the target's words. `hints` has an entry for each source word."""
    linked = {at for word in target for at in word.sources}
    candidates = []
    for at, word in enumerate(source):
        if at in linked or word.is_value:
            continue
        own = {word.text.lower(): 1.0, **hints[at]}
        for place, other in enumerate(target):
            text = other.text.lower()
            similarity = max(weight * _similarity(hint, text) for hint, weight in own.items())
            if similarity >= _MIN_SIMILARITY and not other.is_value:
                distance = abs((at + 0.5) / len(source) - (place + 0.5) / len(target))
                is_part = any(_SHORTEST_PART <= len(x) <= len(text) - 3 and x in text for x in own)
                candidates.append((_DISTANCE_PENALTY * distance - similarity, at, place, is_part))
    for _, at, place, is_part in sorted(candidates):
        if at not in linked and (is_part or not target[place].sources):
            target[place].sources.append(at)
            linked.add(at)
    # In a script without spaces, a word has several characters.
    for _, at, place, _ in sorted(candidates):
        beside = (x for other in target[max(place - 1, 0) : place + 2] for x in other.sources)
        if target[place].is_unspaced and not target[place].sources and at in beside:
            target[place].sources.append(at)
    _link_the_rest(source, target, linked)


def _link_the_rest(source: Sequence[Word], target: Sequence[Word], linked: set[int]) -> None:
    """Give each word that is left over a free word beside the counterpart of a neighbour."""
    places = {at: place for place, word in enumerate(target) for at in word.sources}
    places |= {-1: -1, len(source): len(target)}
    left_over = [
        at
        for at, word in enumerate(source)
        if at not in linked and not word.is_punctuation and not word.is_value
    ]
    # Long words first, since a short one may have no counterpart.
    left_over.sort(key=lambda at: -len(source[at].text))
    for reach in (1, 2, 3):
        for at in (x for x in left_over if x not in places):
            before = max(x for x in places if x < at)
            after = min(x for x in places if x > at)
            expected = places[before] + at - before, places[after] + at - after
            free = [
                (min(abs(place - x) for x in expected), -len(word.text), place)
                for place, word in enumerate(target)
                if not word.sources and not word.is_punctuation and not word.is_value
            ]
            if free and min(free)[0] < reach:
                places[at] = min(free)[2]
                target[places[at]].sources.append(at)


@lru_cache(maxsize=100_000)
def _similarity(one: str, other: str) -> float:
    """The Dice coefficient of the two words' pairs of letters."""
    ours, theirs = _letter_pairs(one), _letter_pairs(other)
    return 2 * len(ours & theirs) / (len(ours) + len(theirs))


@lru_cache(maxsize=10_000)
def _letter_pairs(word: str) -> frozenset[str]:
    padded = f" {word[:50]} "
    return frozenset(padded[at : at + 2] for at in range(len(padded) - 1))
