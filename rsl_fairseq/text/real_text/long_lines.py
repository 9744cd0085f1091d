"""Cutting a sentence that is too long for a model into parts."""

from collections.abc import Callable

import regex

from rsl_fairseq.text.dictionary import EOS


def _after(marks: str) -> "regex.Pattern[str]":
    """Matches a run of punctuation of that Unicode property, with its closing quotes and brackets.

    An ASCII mark counts only before a space, since numbers and addresses hold such marks too.
    """
    mark, closers = rf"\p{{{marks}}}", r"""[\p{Pe}\p{Pf}"']*+"""
    return regex.compile(
        rf"{mark}++(*SKIP)(?:[\p{{Pi}}\p{{Pe}}\p{{Pf}}\"']*+(?=\s)|(?<![\x00-\x7f]){closers}(?!\d))"
    )


# The best place for a cut comes first. With each goes the share of the line that a part must have,
# which keeps an abbreviation from becoming a sentence of its own.
_BOUNDARIES = (
    (_after("Sentence_Terminal"), 0.05),
    (_after("Terminal_Punctuation"), 0.25),
    (regex.compile(r"[\s\u200b\u0f0b]"), 0.0),  # also the zero-width space, and Tibetan's tsheg
)


def split_line(line: str, encode: Callable[[str], list[int]], longest: int) -> list[list[int]]:
    """Return the ids of `line` in parts of at most `longest` subwords, each ending in EOS.

    It is cut between sentences if possible, or else between clauses, words or subwords. A blank
    line has no parts.
    """
    ids = encode(line)
    if len(ids) - 1 <= longest:
        return [ids] if len(ids) > 1 else []
    for boundary, share in _BOUNDARIES:
        ends = (match.end() for match in boundary.finditer(line))
        cut = min(ends, key=lambda at: abs(at - len(line) / 2), default=0)
        if min(cut, len(line) - cut) > share * len(line):
            halves = line[:cut].strip(), line[cut:].strip()
            return [part for half in halves for part in split_line(half, encode, longest)]
    return [[*ids[:-1][at : at + longest], EOS] for at in range(0, len(ids) - 1, longest)]
