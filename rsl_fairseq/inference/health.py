"""Recognising a model that has diverged or collapsed, which must neither teach nor be kept."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rsl_fairseq.inference.text_search import TextSearch

DIVERGED, COLLAPSED = "diverged", "collapsed"
_MIN_VARIETY = 0.2
_LINES, _LONGEST = 200, 250  # The loss is of so many pairs, cut to so many subwords.


def dev_loss(search: "TextSearch", rows: Sequence[Sequence[str]]) -> float:
    """Return the loss on the first dev pairs, in nats a token. An ensemble has its worst."""
    from rsl_fairseq.inference.scoring import score_translations

    pairs = [row for row in rows if row[0] and row[1]][:_LINES]
    longest = min(_LONGEST, *(min(model.max_positions()) for model in search.models))
    sources = [search.text.source.encode(row[0])[-longest:] for row in pairs]
    targets = [[search.text.target.encode(row[1])[-longest:]] for row in pairs]
    tokens = search.hardware.batch_tokens
    totals = [score_translations(model, sources, targets, tokens).sum() for model in search.models]
    return float(-min(totals) / max(sum(len(row[0]) for row in targets), 1))


def fault(
    loss: float, vocabulary: int, translations: Sequence[str], references: Sequence[str]
) -> str:
    """Return what is wrong with a model, or an empty string. `loss` is on dev, in nats a token.

    It has diverged if its loss is twice that of guessing, and collapsed if its translations of dev
    have a fifth of the references' variety.
    """
    if not loss < 2 * math.log(vocabulary):
        return f"{DIVERGED}: its loss on dev is {loss / math.log(2):,.0f} bits a token"
    if (variety := _variety(translations)) <= _MIN_VARIETY * _variety(references):
        return f"{COLLAPSED}: it has {variety:,} kinds of output for {len(references):,} dev lines"
    return ""


def _variety(lines: Sequence[str]) -> int:
    """By their sets of characters, so that loops of different lengths count as one."""
    return max(len({frozenset(line) for line in lines if line}), 1)
