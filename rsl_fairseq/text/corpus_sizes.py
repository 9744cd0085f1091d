"""How many of the pairs that training uses come from each corpus."""

from collections.abc import Iterable, Sequence

from rsl_fairseq.text.filters.rules import repaired


def corpus_sizes(
    corpora: Iterable[Iterable[Sequence[str]]],
    kept: Iterable[Sequence[str]],
    mojibake: bool = False,
) -> list[int]:
    """Return a count for each corpus. `kept` is their rows in order, less those that were left out.

    Of equal pairs, cleaning keeps the first or all, so the first that matches is the right one.
    `mojibake` says whether cleaning has repaired the rows.
    """
    remaining, sizes = map(tuple, kept), []
    wanted = next(remaining, None)
    for rows in corpora:
        sizes.append(0)
        for row in rows:
            if tuple(map(repaired, row[:2]) if mojibake else row[:2]) == wanted:
                sizes[-1] += 1
                wanted = next(remaining, None)
    if wanted is not None:
        raise ValueError(f"No corpus has the pair {wanted}. Has one changed during the run?")
    return sizes
