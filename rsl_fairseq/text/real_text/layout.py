"""A line's blocks and sentences, with what is taken out of each before a model sees it."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import NamedTuple

import regex

from rsl_fairseq.text.real_text.glossary import Term
from rsl_fairseq.text.real_text.hypotheses import SENTENCE_GAP
from rsl_fairseq.text.real_text.markup import Kind, Span, readable
from rsl_fairseq.text.real_text.words import WORD, Word, visible
from rsl_fairseq.text.sentences import sentence_ends

# A sentence of more words and numbers is cut, which bounds the work of putting its spans back.
_MOST_WORDS = 250
_VALUE = "\ufffc"  # Holds a value's place in a block's text. In a line, it is parsed as a mark.
_LETTER = regex.compile(r"\p{L}")
_DIGITS = regex.compile(r"\d+")
_ENDS_SENTENCE = regex.compile(r"\p{Sentence_Terminal}")


class Mark(NamedTuple):
    """An emoji or a piece of inline markup, which stood before the word number `gap`."""

    span: Span
    gap: int
    space_before: bool
    space_after: bool


@dataclass
class Sentence:
    """A sentence without its marks. The other fields are filled in later."""

    words: list[Word]
    marks: list[Mark]
    terms: list[Term] = field(default_factory=list)
    in_capitals: bool = False
    capital_words: set[int] = field(default_factory=set)  # in a sentence that is not in capitals
    # Rare words that lost their capital. One that the model copies is a name, and gets it back.
    possible_names: dict[str, str] = field(default_factory=dict)

    @property
    def term_words(self) -> set[int]:
        """The numbers of the words that are part of a term."""
        return {at for term in self.terms for at in term.words}


def lay_out(spans: Sequence[Span], language: str, split: bool) -> list[str | Sentence | None]:
    """Return a line as text that stays as it is, sentences, and a `SENTENCE_GAP` between two.

    Without `split`, each block is one sentence.
    """
    parts: list[str | Sentence | None] = []
    for is_boundary, group in groupby(spans, lambda span: span.kind is Kind.BOUNDARY):
        block = list(group)
        raw = "".join(span.text for span in block)
        sentences = [] if is_boundary else list(_sentences(block, language, split))
        if not sentences:
            parts.append(raw)
            continue
        parts.append(raw[: len(raw) - len(raw.lstrip())])
        for sentence in sentences:
            parts += [sentence, SENTENCE_GAP]
        parts[-1] = raw[len(raw.rstrip()) :]
    # White space around a line goes, but not that which indents a list or surrounds no letter.
    return [
        part
        for at, part in enumerate(parts)
        if not isinstance(part, str) or part.strip(" ") or (part and 0 < at < len(parts) - 1)
    ]


def _sentences(block: Sequence[Span], language: str, split: bool) -> Iterator[Sentence]:
    text, values, marks = _plain_text(block)
    if not _LETTER.search(text):
        return
    matches = list(WORD.finditer(text))
    starts = [match.start() for match in matches]
    words = [Word(match[0], text[match.start() - 1 : match.start()] == " ") for match in matches]
    for word, value in zip((x for x in words if x.text[0] == _VALUE), values, strict=True):
        word.text, word.is_value = value + word.text[1:], True
    ends = [bisect_left(starts, end) for end in sentence_ends(text, language)] if split else []
    cuts = list(_short_enough(words, sorted({0, *ends, len(words)})))
    sentences = [Sentence(words[start:end], []) for start, end in pairwise(cuts)]
    number = gap = 0
    for span, offset, *spaces in marks:
        # A mark within a word moves out of it: an opener to its start, and any other to its end.
        next_word = bisect_left(starts, offset)
        within = next_word > 0 and offset < matches[next_word - 1].end()
        if within and span.kind is Kind.OPENER:
            next_word -= 1
        gap = max(gap, next_word)  # Marks keep their order.
        # Between two sentences, a mark ends the first unless it opens something or follows that.
        find = bisect_right if span.kind is Kind.OPENER else bisect_left
        number = max(number, min(find(cuts, gap), len(sentences)) - 1)
        sentences[number].marks.append(Mark(span, gap - cuts[number], *spaces))
    yield from sentences


def _plain_text(block: Sequence[Span]) -> tuple[str, list[str], list[tuple[Span, int, bool, bool]]]:
    """Return a block's text, its values, and its marks with their offsets and the spaces around."""
    texts = [visible(readable(x)) if x.kind is Kind.TEXT else x.text for x in block]
    lettered = (
        at for at, x in enumerate(block) if x.kind is Kind.TEXT and _LETTER.search(texts[at])
    )
    last_letter = max(lettered, default=0)
    pieces, values, marks, length, is_over = [], [], [], 0, False
    pending_space = False  # A space is written only once the next word shows that it is needed.
    for at, (span, text) in enumerate(zip(block, texts, strict=True)):
        if span.kind is Kind.TEXT and not text.strip():
            pending_space = pending_space or bool(text)
        elif span.kind is Kind.TEXT or (span.kind is Kind.VALUE and not is_over):
            if span.kind is Kind.VALUE:
                values.append(text)
                text = _VALUE
            # In `smiles 😀.` the space was the emoji's.
            was_the_marks = at and block[at - 1].kind is not Kind.TEXT and text[0] in ".,;:!?)"
            spaced = length and (text[0] == " " or (pending_space and not was_the_marks))
            pieces.append(f" {text.strip()}" if spaced else text.strip())
            length, pending_space = length + len(pieces[-1]), text[-1] == " "
            # A value after the block's last sentence is no word of it.
            is_over = at >= last_letter and bool(_ENDS_SENTENCE.match(pieces[-1][-1]))
        else:
            space_before = at > 0 and texts[at - 1].endswith(" ")
            space_after = at + 1 < len(texts) and texts[at + 1].startswith(" ")
            marks.append((span, length, space_before, space_after))
    return "".join(pieces), values, marks


def _short_enough(words: Sequence[Word], cuts: Sequence[int]) -> Iterator[int]:
    """Yield the cuts, and more of them in long sentences, after punctuation where there is some."""
    for start, end in pairwise(cuts):
        yield start
        size, clause, size_at_clause = 0, start, 0
        for at in range(start + 1, end):
            previous = words[at - 1].text
            size += 1 if previous.isalpha() else max(len(_DIGITS.findall(previous)), 1)
            if previous in ",;:.，、；。":
                clause, size_at_clause = at, size
            if size >= _MOST_WORDS:
                if size_at_clause < _MOST_WORDS // 2:
                    clause, size_at_clause = at, size
                yield clause
                size, size_at_clause = size - size_at_clause, 0
    yield cuts[-1]
