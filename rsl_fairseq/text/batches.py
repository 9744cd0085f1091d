"""Batches of lines of similar length."""

from collections.abc import Iterable, Iterator, Sequence, Sized


def length_batches(
    lines: Sequence[Sized], wanted: Iterable[int], tokens: int
) -> Iterator[list[int]]:
    """Yield the numbers of the `wanted` lines, from the longest on.

    A batch has at most `tokens` with padding, or else one line.
    """
    order, start = sorted(wanted, key=lambda at: -len(lines[at])), 0
    while start < len(order):
        size = tokens // len(lines[order[start]]) or 1
        yield order[start : (start := start + size)]
