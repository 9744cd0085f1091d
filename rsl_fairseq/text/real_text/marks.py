"""Putting a sentence's emoji and inline markup into its translation."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import accumulate

from rsl_fairseq.text.real_text.layout import Mark, Sentence
from rsl_fairseq.text.real_text.markup import Kind, Span
from rsl_fairseq.text.real_text.words import Word

# A place is a gap between words, and the side of that gap's space on which a mark stands.
Place = tuple[int, int]
_AFTER_WORD, _BEFORE_WORD = 0, 1


def gap_for(source: Sequence[Word], target: Sequence[Word], start: int, stop: int) -> int:
    """Return the gap in `target` for what has the place of the source's words `start:stop`."""
    if start == 0:
        return 0
    places = {at: place for place, word in enumerate(target) for at in word.sources}
    if all(word.is_punctuation for word in source[stop:]):
        gap = len(target)
        while gap > max(len(target) - len(source[stop:]), 0) and target[gap - 1].is_punctuation:
            gap -= 1
        return gap
    for distance in range(len(source)):
        if stop + distance in places:
            return max(places[stop + distance] - distance, 0)
        if start - 1 - distance in places:
            return min(places[start - 1 - distance] + 1 + distance, len(target))
    return round(start * len(target) / len(source))


def with_marks(
    sentence: Sentence, target: Sequence[Word], enclosed: Mapping[range, Sequence[Word]]
) -> str:
    """Return the text of `target` with each of the sentence's marks, nested as in the source.

    `enclosed` has the words that the model itself has put within a pair, by the source's words.
    """
    marks = sentence.marks
    gaps = {mark.span: mark.gap for mark in marks}
    known: dict[tuple[Kind, int, int], Place] = {}  # Many marks may share one place.
    places = []
    for mark in marks:
        kind, partner = mark.span.kind, mark.span.partner
        if kind is Kind.MARK and mark.space_before and not mark.space_after:
            touches = sentence.words[mark.gap : mark.gap + 1]
            kind = Kind.OPENER if touches and not touches[0].is_punctuation else kind
        key = kind, mark.gap, gaps.get(partner or mark.span, mark.gap)
        if key not in known:
            known[key] = _place(sentence.words, target, enclosed, *key)
        places.append(known[key])
    order = sorted(range(len(marks)), key=places.__getitem__)
    if not _may_stand([marks[at].span for at in order], [mark.span for mark in marks]):
        order, places = list(range(len(marks))), list(accumulate(places, max))
    at_place: defaultdict[Place, list[Mark]] = defaultdict(list)
    for at in order:
        at_place[places[at]].append(marks[at])
    texts = []
    for gap in range(len(target) + 1):
        texts += [_after_word(mark) for mark in at_place[gap, _AFTER_WORD]]
        ending = "".join(texts[-1:]).endswith(" ")
        if gap < len(target) and target[gap].after_space and gap and not ending:
            texts.append(" ")
        texts += [_before_word(mark) for mark in at_place[gap, _BEFORE_WORD]]
        texts += [word.text for word in target[gap : gap + 1]]
    return "".join(texts).strip(" ")


def _place(
    source: Sequence[Word],
    target: Sequence[Word],
    enclosed: Mapping[range, Sequence[Word]],
    kind: Kind,
    gap: int,
    partners_gap: int,
) -> Place:
    """Return the place for a mark in that gap of the source. One without a partner is its own."""
    words = range(min(gap, partners_gap), max(gap, partners_gap))
    if 0 < len(words) < len(source):
        given = enclosed.get(words, ())
        found = [at for at, word in enumerate(target) if word in given] or _main_run(target, words)
        if found:
            return (found[0], _BEFORE_WORD) if kind is Kind.OPENER else (found[-1] + 1, _AFTER_WORD)
    if gap == 0:
        return 0, _BEFORE_WORD
    if gap == len(source):
        return len(target), _AFTER_WORD
    if words:  # The words have no counterpart, so the pair takes the one in their place.
        start = min(gap_for(source, target, words.start, words.stop), max(len(target) - 1, 0))
        stop = min(start + 1, len(target))
        return (start, _BEFORE_WORD) if kind is Kind.OPENER else (stop, _AFTER_WORD)
    return gap_for(source, target, gap, gap), _BEFORE_WORD if kind is Kind.OPENER else _AFTER_WORD


def _main_run(target: Sequence[Word], words: range) -> list[int]:
    """Return the places of the words' counterparts, without those that lie far from the rest."""
    runs: list[list[int]] = []
    for place, word in enumerate(target):
        if any(at in words for at in word.sources):
            if not runs or place - runs[-1][-1] > 3:
                runs.append([])
            runs[-1].append(place)
    return max(runs, key=lambda run: sum(len(target[at].text) for at in run), default=[])


def _may_stand(reordered: Sequence[Span], original: Sequence[Span]) -> bool:
    """Return whether marks may have this order. Whole pairs may move, within the same parent."""
    parents = _parents(original)
    return list(reordered) == list(original) or (
        parents is not None and parents == _parents(reordered)
    )


def _parents(spans: Sequence[Span]) -> dict[Span, Span | None] | None:
    """Return the opener around each pair, or None if the pairs are not whole and nested."""
    stack: list[Span] = []
    parents = {}
    for span in spans:
        if span.kind is Kind.OPENER:
            parents[span] = stack[-1] if stack else None
            stack.append(span)
        elif span.kind is Kind.CLOSER and (not stack or stack.pop() is not span.partner):
            return None
    return None if stack else parents


def _after_word(mark: Mark) -> str:
    return f" {mark.span.text}" if mark.space_before else mark.span.text


def _before_word(mark: Mark) -> str:
    return f"{mark.span.text} " if mark.space_after else mark.span.text
