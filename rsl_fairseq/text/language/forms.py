"""A line's normal spacing and Unicode form, in time that is linear in the length of a line."""

import unicodedata
from typing import Literal

_STRETCH = 2000  # characters


def tidy(line: str) -> str:
    """Return the line without a byte-order mark, and with each run of white space as one space."""
    return " ".join(line.removeprefix("\ufeff").split())


def composed(line: str, form: Literal["NFC", "NFKC"] = "NFC") -> str:
    """Return the line with each accented letter in its one composed spelling."""
    if len(line) <= _STRETCH:
        return unicodedata.normalize(form, line)
    # Python sorts a run of combining marks in quadratic time, so it gets a stretch at once.
    parts, start = [], 0
    while start < len(line):
        end = start + _STRETCH
        starts = (at for at in range(end, min(end + 100, len(line))) if _begins(line[at]))
        end = next(starts, end + 100)
        parts.append(unicodedata.normalize(form, line[start:end]))
        start = end
    return "".join(parts)


def _begins(character: str) -> bool:
    """Whether it never joins the one before, as marks and Hangul's vowels and finals do."""
    return unicodedata.category(character)[0] != "M" and not "\u1160" <= character <= "\u11ff"
