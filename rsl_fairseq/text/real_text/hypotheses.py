"""Scored translations: ranking them, and joining those of a line's parts."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import regex

# Stands between two sentences of a translation, where the target's script decides on a space.
SENTENCE_GAP = None
_NO_SPACE_AFTER = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\u3001-\u303f\uff01-\uff60]")
_TRAILING_TAGS_AND_QUOTES = regex.compile(r"(?r)(?:<[^<>]*>|[”’])*$")


class Hypothesis(NamedTuple):
    """A translation. One that was joined keeps its `parts`, for ranking under another penalty."""

    text: str
    log_prob: float  # nats
    length: int  # subwords, with EOS
    parts: "Sequence[Part]" = ()

    def score(self, penalty: float) -> float:
        return float(self.log_prob / self.length**penalty)


# Text that stays as it is, a `SENTENCE_GAP`, or the hypotheses of something that was translated.
Part = str | None | list[Hypothesis]


def rank(row: Sequence[Hypothesis], penalty: float) -> list[Hypothesis]:
    """Return one source's hypotheses from the best on, under a length penalty."""
    row = [joined(each.parts, penalty) if each.parts else each for each in row]
    return sorted(row, key=lambda hypothesis: -hypothesis.score(penalty))


def combine(parts: Sequence[Part], penalty: float) -> list[Hypothesis]:
    """Return the ranked hypotheses of a whole, given its parts.

    If only one part was translated, each of its hypotheses gives one. Otherwise there is one, from
    the best of each part.
    """
    translated = [at for at, part in enumerate(parts) if isinstance(part, list)]
    if len(translated) != 1:
        return [joined(parts, penalty)]
    at = translated[0]
    row = parts[at]
    assert isinstance(row, list)
    if len(parts) > 1:
        row = [joined([*parts[:at], [each], *parts[at + 1 :]], penalty) for each in row]
    return rank(row, penalty)


def joined(parts: Sequence[Part], penalty: float) -> Hypothesis:
    """Return the one hypothesis that has the best translation of each part."""
    texts, chosen, needs_space = list[str](), list[Hypothesis](), False
    for part in parts:
        if part is SENTENCE_GAP:
            needs_space = bool(texts) and _takes_a_space(texts[-1])
            continue
        if isinstance(part, list):
            chosen.append(rank(part, penalty)[0])
            part = chosen[-1].text
        if part:
            texts.append(f" {part}" if needs_space else part)
            needs_space = False
    log_prob, length = math.fsum(x.log_prob for x in chosen), sum(x.length for x in chosen)
    return Hypothesis("".join(texts), log_prob, max(length, 1), parts)


def _takes_a_space(text: str) -> bool:
    return not _NO_SPACE_AFTER.match(_TRAILING_TAGS_AND_QUOTES.sub("", text, count=1)[-1:])
