"""Which rows of an epoch are edited. That is drawn before batching, since edits change lengths."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

NO_PAIR = -1
MAX_PAIRS = 3  # in one joined row
MAX_SPANS = 3  # in one row
MAX_NAME_LENGTH = 7  # subwords
# No edit makes a side longer than this, so that the draws are the same for any usual --max-tokens.
MAX_EDITED_LENGTH = 256


class EditedRows(NamedTuple):
    """E rows that are not simply one stored pair."""

    pairs: np.ndarray  # [E, MAX_PAIRS]: the ids of the pairs to join, or NO_PAIR
    spans: np.ndarray  # [E]: the number of spans to mark with placeholders
    names: np.ndarray  # [E]: the number of words to replace by made-up names


@dataclass(frozen=True)
class EditShares:
    """The share of an epoch's rows that gets each edit. They are drawn independently."""

    join: float = 0.0
    span: float = 0.0
    copy: float = 0.0


def plan_edits(
    ids: np.ndarray,
    sizes: np.ndarray,
    limits: np.ndarray,
    shares: EditShares,
    draws: np.random.Generator,
) -> tuple[np.ndarray, EditedRows, np.ndarray]:
    """Draw the edits of N pairs of one part, whose sources and targets have `sizes` [N, 2].

    Returns the places [E] of the edited pairs in `ids`, their rows, and those rows' largest
    possible sizes [E, 2]. An edit that would take a side past `limits` [2] is left out.
    """
    is_joined = draws.random(len(ids)) < shares.join
    has_spans = draws.random(len(ids)) < shares.span
    has_names = draws.random(len(ids)) < shares.copy
    places = np.flatnonzero(is_joined | has_spans | has_names)
    pairs = np.full((len(places), MAX_PAIRS), NO_PAIR)
    pairs[:, 0], totals = ids[places], sizes[places].astype(np.int32)

    spans = np.where(has_spans[places], draws.integers(1, MAX_SPANS + 1, len(places)), 0)
    spans[(totals + 2 * spans[:, None] > limits).any(1)] = 0  # A span adds at most two symbols.
    totals += 2 * spans[:, None]

    partners = np.where(is_joined[places], draws.integers(1, MAX_PAIRS, len(places)), 0)
    for column in range(1, MAX_PAIRS):
        other = draws.integers(len(ids), size=len(places))
        longer = totals + sizes[other] - 1  # One EOS goes.
        is_new = (pairs != ids[other, None]).all(1)
        taken = (column <= partners) & is_new & (longer <= limits).all(1)
        pairs[taken, column], totals[taken] = ids[other[taken]], longer[taken]

    names = np.where(has_names[places], (pairs != NO_PAIR).sum(1), 0)  # one for each pair
    growth = (MAX_NAME_LENGTH - 1) * names[:, None]
    fits = (totals + growth <= limits).all(1)
    totals[fits] += growth[fits]
    return (
        places,
        EditedRows(pairs, spans.astype(np.uint8), (names * fits).astype(np.uint8)),
        totals,
    )
