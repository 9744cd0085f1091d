"""All the filters together: what they learn from a sample, and their verdict on each row."""

from collections.abc import Collection, Sequence
from copy import copy

import numpy as np

from rsl_fairseq.text.filters.copies import CopyFilter
from rsl_fairseq.text.filters.languages import LanguageFilter
from rsl_fairseq.text.filters.misalignment import MisalignmentFilter
from rsl_fairseq.text.filters.rules import is_markup, numbers_disagree
from rsl_fairseq.text.filters.words import Bags

MIN_PAIRS = 500  # With fewer, a corpus cannot tell what its languages look like.

Rows = Sequence[Sequence[str]]


class Judge:
    """Applies the `filters`, which are named by their keys under `cleaning`."""

    def __init__(self, filters: Collection[str]) -> None:
        self._filters = filters
        self._copies: CopyFilter | None = None
        self._languages: LanguageFilter | None = None
        self._misalignment: MisalignmentFilter | None = None

    @classmethod
    def for_bitext(cls, filters: Collection[str], sample: Rows) -> "Judge":
        """Learn from a sample of the bitext, in random order."""
        judge = cls(filters)
        if not sample or {"copies", "wrong_language", "misaligned"}.isdisjoint(filters):
            return judge
        bags = Bags.of(sample)
        if "copies" in filters:
            judge._copies = CopyFilter(bags)
        if "wrong_language" in filters and len(sample) >= MIN_PAIRS:
            judge._languages = LanguageFilter.for_bitext(bags)
        if "misaligned" in filters:
            usable = np.array(judge._fates(sample, bags)) == "kept"
            if usable.sum() >= MIN_PAIRS:
                judge._misalignment = MisalignmentFilter(sample, bags, usable)
        return judge

    @classmethod
    def for_monolingual(
        cls, filters: Collection[str], sample: Rows, bitext: Rows, side: int
    ) -> "Judge":
        """Learn from samples of monolingual text, and of the cleaned bitext with it as `side`."""
        judge = cls(filters)
        if "wrong_language" in filters and sample and len(bitext) >= MIN_PAIRS:
            judge._languages = LanguageFilter.for_monolingual(
                [row[0] for row in sample],
                [row[side] for row in bitext],
                [row[1 - side] for row in bitext],
            )
        return judge

    def adapted_to(self, pairs: Rows) -> "Judge":
        """Return a judge for pairs from outside the bitext, such as a test set's."""
        adapted = copy(self)
        if self._misalignment and pairs:
            adapted._misalignment = self._misalignment.adapted_to(pairs)
        return adapted

    def outcomes(self, rows: Rows) -> list[str]:
        """Return for each row `kept`, or the first reason to remove it."""
        has_learned = self._copies or self._languages or self._misalignment
        return self._fates(rows, Bags.of(rows) if rows and has_learned else None)

    def _fates(self, rows: Rows, bags: Bags | None) -> list[str]:
        found: dict[str, object] = {}  # By reason, whether each row has it.
        if "markup" in self._filters:
            found["markup"] = list(map(is_markup, rows))
        if bags and self._copies:
            found["copy"] = self._copies.judge(rows, bags)
        if bags and self._languages:
            found["swapped"], found["wrong_language"] = self._languages.judge(bags)
        if bags and self._misalignment:
            found["misaligned"] = self._misalignment.judge(rows, bags)
        if "numbers" in self._filters:
            found["numbers"] = [len(row) == 2 and numbers_disagree(*row) for row in rows]
        found["kept"] = [True] * len(rows)
        reasons = list(found)
        return [reasons[at] for at in np.argmax(np.array(list(found.values())), 0)]
