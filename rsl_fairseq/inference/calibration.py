"""Choosing a length penalty and a minimum length on dev, and a length limit from the bitext.

The penalty only ranks the hypotheses that a beam search has finished. So one search, with all
of them kept, gives the output of every penalty.
"""

from collections.abc import Callable, Iterable, Sequence, Sized
from typing import Any, NamedTuple

import numpy as np

from rsl_fairseq.inference.metrics import Scorer
from rsl_fairseq.text.real_text.hypotheses import Hypothesis, rank

PENALTIES = (1.0, 1.2, 0.8, 1.4, 0.6, 1.7, 2.0, 2.5, 3.0)  # from the mildest on
# Dev is nearly flat over the penalty, and a lead below this is often chance.
_NOISE = 0.3  # points
# Output with less than this share of the references' characters is more than a penalty can mend.
_TOO_SHORT = 0.85
_SHARES = (0.6, 0.8, 1.0)  # of the references' usual length, as a minimum length


def best_texts(hypotheses: Sequence[Sequence[Hypothesis]], penalty: float) -> list[str]:
    """Return each source's best translation under a length penalty."""
    return [rank(row, penalty)[0].text for row in hypotheses]


def choose_penalty(
    hypotheses: Sequence[Sequence[Hypothesis]], scorer: Scorer, metric: Any = "bleu"
) -> float:
    """Return the mildest length penalty whose dev score is within noise of the best one's."""
    return PENALTIES[_mildest([best_texts(hypotheses, x) for x in PENALTIES], scorer, metric)]


class Calibrated(NamedTuple):
    min_length_ratio: float
    length_penalty: float
    translations: list[str]  # of dev


def choose_min_length(
    translate: Callable[[float], Calibrated],
    references: Sequence[str],
    usual_ratio: float,
    scorer: Scorer,
    metric: Any = "bleu",
) -> Calibrated:
    """Return the search of dev with the mildest minimum length that is within noise of the best.

    `translate` searches with a `min_length_ratio`. More than 0 is tried only for a model that stops
    far too early, and at most `usual_ratio`, which is that of the references' subwords.
    """
    found = [translate(0.0)]
    if sum(map(len, found[0].translations)) >= _TOO_SHORT * sum(map(len, references)):
        return found[0]
    found += [translate(round(share * usual_ratio, 2)) for share in _SHARES]
    return found[_mildest([each.translations for each in found], scorer, metric)]


def _mildest(outputs: Sequence[Sequence[str]], scorer: Scorer, metric: Any) -> int:
    counts = (scorer.statistics(each, metric) for each in outputs)
    scores = [scorer.from_statistics(each.sum(0), metric) for each in counts]
    return next(at for at, score in enumerate(scores) if score >= max(scores) - _NOISE)


def usual_length_ratio(sources: Iterable[Sized], targets: Iterable[Sized]) -> float:
    """Return the median of a target's subwords for each of its source's. The lines end in EOS."""
    pairs = zip(sources, targets, strict=True)
    return float(np.median([(len(y) - 1) / max(len(x) - 1, 1) for x, y in pairs]))


def needed_length_ratio(sources: Sequence[int], targets: Sequence[int], extra: int) -> float:
    """Return the ratio r, from 2 to 10, for which 99.9% of the targets fit in r * source + extra.

    The lengths are in subwords, with EOS. It is rounded up to a half, so that few edits change it.
    """
    ratios = (np.asarray(targets) - extra) / np.asarray(sources)
    return float(np.clip(np.ceil(2 * np.quantile(ratios, 0.999)) / 2, 2, 10))
