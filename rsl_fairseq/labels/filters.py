"""Finding the translations that should not become pseudo-labels."""

import re
from collections.abc import Sequence

from rsl_fairseq.labels.shards import Source

# One or two subwords four times in a row, or a longer phrase three times.
_LOOP = re.compile(r"(..?)\1{3}|(.{3,20}?)\2{2}", re.DOTALL)
_SHORTEST_COPY = 20  # characters. A name or a number is rightly its own translation.
_OPTIONAL = "looping", "copied"  # `cleaning.pseudo: false` lets these teach.


def rejection_reason(source: Source, text: str, ids: Sequence[int], cut: bool = False) -> str:
    """Return `empty`, `cut`, `looping` or `copied`, or an empty string for a good translation.

    `cut` says that the search reached its length limit before the translation ended.
    """
    if not text:
        return "empty"
    if cut:
        return "cut"
    if _loops(ids) and not _loops(source.ids):
        return "looping"
    return "copied" if len(text) >= _SHORTEST_COPY and text == source.text else ""


def is_usable(rejection: str, filtered: bool) -> bool:
    """Return whether a translation with this reason is used. `filtered` is `cleaning.pseudo`."""
    return not rejection or (rejection in _OPTIONAL and not filtered)


def _loops(ids: Sequence[int]) -> bool:
    return bool(_LOOP.search("".join(map(chr, ids))))
