"""Scoring a candidate by whether it has the numbers of its source."""

import re
from collections import Counter

from rsl_fairseq.labels.scorers.scorer import Pairs, Scorer


class Numbers(Scorer):
    """Minus one for each run of digits that the source has and the candidate lacks, or conversely.

    Runs of digits are compared, so `1,000.5` equals `1.000,5`, in the digits of any script.
    """

    def score(self, pairs: Pairs) -> list[float]:
        counted = ((_numbers(source.text), _numbers(each.text)) for source, each in pairs)
        return [-(wanted - found).total() - (found - wanted).total() for wanted, found in counted]


def _numbers(text: str) -> Counter[tuple[int, ...]]:
    return Counter(tuple(map(int, digits)) for digits in re.findall(r"\d+", text))
