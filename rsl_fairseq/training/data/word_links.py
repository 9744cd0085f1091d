"""A cheap word alignment: which words of a pair translate each other, by their co-occurrence."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

_MIN_DICE = 0.3
_MIN_PAIRS = 3  # Two rare words meet once or twice by chance.


class WordLinker:
    """Links words by their Dice coefficient in `pairs`, each a source's and a target's words."""

    def __init__(self, pairs: Iterable[tuple[Sequence[str], Sequence[str]]]) -> None:
        numbers: dict[str, int] = {}
        sources, targets = list[np.ndarray](), list[np.ndarray]()
        for source, target in pairs:
            for words, lines in ((source, sources), (target, targets)):
                distinct = {numbers.setdefault(word, len(numbers)) for word in words}
                lines.append(np.fromiter(distinct, np.int64))
        self._dice: dict[str, dict[str, float]] = defaultdict(dict)
        if not numbers:
            return
        size, spelled = len(numbers), list(numbers)
        meetings = [(x[:, None] * size + y).ravel() for x, y in zip(sources, targets, strict=True)]
        codes, together = np.unique(np.concatenate(meetings), return_counts=True)
        left, right = np.divmod(codes, size)
        in_sources, in_targets = (np.bincount(np.concatenate(x)) for x in (sources, targets))
        dice = 2 * together / (in_sources[left] + in_targets[right])
        for at in np.flatnonzero((dice >= _MIN_DICE) & (together >= _MIN_PAIRS)):
            self._dice[spelled[left[at]]][spelled[right[at]]] = float(dice[at])

    def links(self, source: Sequence[str], target: Sequence[str]) -> dict[int, int]:
        """Return, for the places of some source words, the places of their translations.

        Two words are linked if each is the other's one best match. Words that are spelled alike
        match best of all. A word that comes twice has a tie, and so gets no link.
        """
        by_source, by_target = defaultdict(list), defaultdict(list)
        for left, word in enumerate(source):
            known = self._dice.get(word, {})
            for right, other in enumerate(target):
                if score := (2.0 if word == other else known.get(other)):
                    by_source[left].append((score, right))
                    by_target[right].append((score, left))
        best = {left: _only_best(matches) for left, matches in by_source.items()}
        return {x: y for x, y in best.items() if y is not None and _only_best(by_target[y]) == x}


def _only_best(matches: list[tuple[float, int]]) -> int | None:
    score, place = max(matches)
    return place if sum(other == score for other, _ in matches) == 1 else None
