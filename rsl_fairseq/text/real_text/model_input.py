"""What a model is shown of a sentence, and reading back what it writes."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate

from rsl_fairseq.text.placeholders import PAIRED, PLACEHOLDERS, STANDALONE
from rsl_fairseq.text.real_text.layout import Sentence
from rsl_fairseq.text.real_text.markup import Kind, parse_inline
from rsl_fairseq.text.real_text.numbers import NUMBER, spelled_number
from rsl_fairseq.text.real_text.words import Word, join_words, split_words
from rsl_fairseq.text.text_pipeline import Codec

# Numbers that even a small model carries. 1 is an article in many languages.
_EASY_NUMBERS = "34526789"
# A model that writes one of these by itself could break the markup around its sentence.
_SYNTAX = frozenset("<>{}[]*_`|~\\")


@dataclass
class ModelInput:
    """The words that a model gets for a sentence, and what stands in for the sentence's own.

    `stand_ins` has the easy number for a word's n-th number, by (word, n). `standalone` has the
    word that each such placeholder replaces, and `paired` the words that each pair encloses.
    """

    words: list[Word]
    stand_ins: dict[tuple[int, int], str] = field(default_factory=dict)
    standalone: dict[str, int] = field(default_factory=dict)
    paired: dict[tuple[str, str], range] = field(default_factory=dict)

    def text(self) -> str:
        """Return the text, in which a word that a placeholder replaces is still there."""
        return join_words(word for word in self.words if word.text)

    def ids(self, codec: Codec) -> list[int]:
        """Return the subword ids, with the placeholders among them."""

        def subwords_before(word: int) -> int:
            return len(codec.pieces(join_words(x for x in self.words[:word] if x.text)))

        # At one place, a pair closes before the next opens, and a word comes inside its pair.
        edits = [(at, 2, 0, at + 1, symbol) for symbol, at in self.standalone.items()]
        for number, ((opener, closer), words) in enumerate(self.paired.items()):
            edits.append((words.start, 1, number, words.start, opener))
            edits.append((words.stop, 0, -number, words.stop, closer))
        pieces, result, done = codec.pieces(self.text()), [], 0
        for start, _, _, end, symbol in sorted(edits):
            result += [*pieces[done : subwords_before(start)], symbol]
            done = max(done, subwords_before(end))
        return codec.dictionary.ids([*result, *pieces[done:]])


def with_pairs(sentence: Sentence) -> ModelInput:
    """Return the input with which a model that knows placeholders shows where tags and terms go."""
    enclosed = {*(term.words for term in sentence.terms), *_enclosed_words(sentence)}
    # From the outermost on, which is the order in which pairs open.
    in_order = sorted(enclosed, key=lambda words: (words.start, -words.stop))
    return ModelInput(sentence.words, paired=dict(zip(PAIRED, in_order, strict=False)))


def simplified(sentence: Sentence, placeholders: bool, language: str) -> ModelInput:
    """Return the input for a second try, with nothing in it that is hard to copy.

    A value or a number becomes a placeholder. Without one, a number becomes an easy one, and a
    value is left out.
    """
    result = ModelInput([replace(word) for word in sentence.words])
    symbols = list(STANDALONE) if placeholders else []
    spelled = {x[0] for word in sentence.words if (x := spelled_number(word.text, language))}
    easy = [number for number in _EASY_NUMBERS if number not in spelled]
    in_terms = sentence.term_words
    for at, word in enumerate(result.words):
        if at in in_terms:
            continue
        if symbols and (word.is_value or NUMBER.fullmatch(word.text)):
            result.standalone[symbols.pop(0)], word.text = at, "0"
        elif word.is_value:
            word.text = ""
            if (following := result.words[at + 1 : at + 2]) and not following[0].is_punctuation:
                following[0].after_space |= word.after_space
        else:
            for index, match in reversed(list(enumerate(NUMBER.finditer(word.text)))):
                if easy:
                    stand_in = result.stand_ins[at, index] = easy.pop(0)
                    word.text = word.text[: match.start()] + stand_in + word.text[match.end() :]
    return result


def _enclosed_words(sentence: Sentence) -> Iterator[range]:
    """Yield the words within each pair of marks, unless those are none or all of the sentence."""
    gaps = {mark.span: mark.gap for mark in sentence.marks}
    for mark in sentence.marks:
        if mark.span.kind is Kind.OPENER and mark.span.partner in gaps:
            words = range(mark.gap, gaps[mark.span.partner])
            if 0 < len(words) < len(sentence.words):
                yield words


def read_output(
    text: str, ids: Sequence[int], codec: Codec, sentence: Sentence, has_markup: bool
) -> tuple[list[Word], dict[str, int]]:
    """Return the words of a hypothesis, and the number of the word after each placeholder in it.

    If the line `has_markup`, all markup that the model has made up is left out.
    """
    words: list[Word] = []
    starts: list[int] = []
    spans = parse_inline(text) if has_markup else []
    own = {word.text for word in sentence.words}
    masked = "".join(x.text if x.kind is Kind.TEXT else " " * len(x.text) for x in spans) or text
    offsets = accumulate((len(span.text) for span in spans), initial=0)
    found = [
        (start, Word(span.text, False, is_value=True))
        for start, span in zip(offsets, spans, strict=False)
        if span.kind is Kind.VALUE
    ]
    done = 0
    for word in split_words(masked):
        done = masked.index(word.text, done)
        if not (has_markup and word.text in _SYNTAX and word.text not in own):
            found.append((done, word))
        done += len(word.text)
    done = 0
    for start, word in sorted(found, key=lambda each: each[0]):
        word.after_space = start > done and (text[start - 1] == " " or not word.is_punctuation)
        words.append(word)
        starts.append(start)
        done = start + len(word.text)
    gaps: dict[str, int] = {}
    for at, index in enumerate(ids):
        if (symbol := codec.dictionary.symbols[index]) in PLACEHOLDERS and symbol not in gaps:
            gaps[symbol] = bisect_left(starts, len(codec.decode(ids[:at])))
    return words, gaps
