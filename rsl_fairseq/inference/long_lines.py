"""Cutting a long line into parts or sentences, and joining their translations."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from functools import cache
from itertools import pairwise

import regex

from rsl_fairseq.inference.calibration import Hypothesis
from rsl_fairseq.inference.verbatim import masked
from rsl_fairseq.text.dictionary import EOS
from rsl_fairseq.text.language.codes import primary


def _after(marks: str) -> "regex.Pattern[str]":
    """Matches a run of punctuation of that Unicode property, with its closing quotes and brackets.

    An ASCII mark counts only before a space, since numbers and addresses hold such marks too.
    """
    mark, closers = rf"\p{{{marks}}}", r"""[\p{Pe}\p{Pf}"']*+"""
    return regex.compile(
        rf"{mark}++(*SKIP)(?:[\p{{Pi}}\p{{Pe}}\p{{Pf}}\"']*+(?=\s)|(?<![\x00-\x7f]){closers}(?!\d))"
    )


_SENTENCE_END = _after("Sentence_Terminal")
# The best place for a cut comes first. Each has the least share of the line that a part must have,
# which keeps an abbreviation from becoming a sentence of its own.
_BOUNDARIES = (
    (_SENTENCE_END, 0.05),
    (_after("Terminal_Punctuation"), 0.25),
    (regex.compile(r"[\s\u200b\u0f0b]"), 0.0),  # also the zero-width space, and Tibetan's tsheg
)
_NO_SPACE_AFTER = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\u3001-\u303f\uff01-\uff60]")
_NO_SENTENCE_START = regex.compile(r"\s*+(?:\p{Ll}|$)")


def split_sentences(line: str, language: str) -> list[str]:
    """Return the sentences of a paragraph. A blank one is its own only sentence.

    No sentence ends inside a URL or a tag, before a small letter, or at the full stop of an
    abbreviation or of a number of one or two digits, which may be an ordinal.
    """
    text, cuts, abbreviations = masked(line), [0], _abbreviations(language)
    for match in _SENTENCE_END.finditer(text):
        word = text[max(match.start() - 30, 0) : match.start()].rpartition(" ")[2].lstrip("(\"'")
        short = word in abbreviations or regex.fullmatch(r"\d\d?|(\p{L}\.)*\p{Lu}", word)
        if not (match[0] == "." and short) and not _NO_SENTENCE_START.match(text, match.end()):
            cuts.append(match.end())
    return [line[start:end].strip() for start, end in pairwise([*cuts, len(line)])]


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


def join_parts(texts: Iterable[str]) -> str:
    """Return the translations of a line's parts as one text, spaced as their script is."""
    spaced = (text if _NO_SPACE_AFTER.match(text[-1]) else f"{text} " for text in texts if text)
    return "".join(spaced).removesuffix(" ")


def rows_by_line(
    parts: Iterable[Sized], rows: Iterable[list[Hypothesis]]
) -> Iterator[list[Hypothesis]]:
    """Yield each line's hypotheses, given its parts and the ranked hypotheses of all the parts.

    A line of one part keeps all of them. Any other gets one: the best of each part, joined.
    """
    remaining = iter(rows)
    for line in parts:
        own = [next(remaining) for _ in range(len(line))]
        yield own[0] if len(own) == 1 else [_joined([row[0] for row in own])]


def _joined(parts: Sequence[Hypothesis]) -> Hypothesis:
    text = join_parts(part.text for part in parts)
    return Hypothesis(text, math.fsum(x.log_prob for x in parts), sum(x.length for x in parts) or 1)


@cache
def _abbreviations(language: str) -> frozenset[str]:
    """Moses's list for the language, or for English if it has none."""
    from sacremoses.corpus import NonbreakingPrefixes

    return frozenset(NonbreakingPrefixes().words(primary(language)))
