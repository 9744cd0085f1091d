"""A glossary, and finding its terms in a sentence and in its translation."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rsl_fairseq.text.language.forms import composed
from rsl_fairseq.text.real_text.casing import lower
from rsl_fairseq.text.real_text.words import Word, split_words, visible


class Term(NamedTuple):
    """A source term in a sentence. Any of its `targets` may stand, and else the first is used."""

    words: range
    targets: list[str]


class Glossary:
    """Pairs of a source term in `language` and its target term.

    A term matches whole words in any case, except that one in capitals, such as `IT`, matches only
    those. The longest term wins, and then an entry with the text's own case.
    """

    def __init__(self, pairs: Iterable[Sequence[str]], language: str) -> None:
        self._language = language
        self._entries: defaultdict[tuple[str, ...], list[tuple[list[str], str]]] = defaultdict(list)
        self._lengths: defaultdict[str, set[int]] = defaultdict(set)  # by the term's first word
        for pair in pairs:
            source, target = (composed(visible(side).strip()) for side in pair)
            if source and target:
                words = [word.text for word in split_words(source)]
                key = self._key(words)
                self._entries[key].append((words, target))
                self._lengths[key[0]].add(len(key))

    def __bool__(self) -> bool:
        return bool(self._entries)

    def terms(self, sentence: Sequence[Word]) -> list[Term]:
        """Return the terms in a sentence, from left to right and without overlap."""
        texts = ["" if word.is_value else word.text for word in sentence]
        keys, found, start = self._key(texts), [], 0
        while start < len(texts):
            for length in sorted(self._lengths.get(keys[start], ()), reverse=True):
                end = min(start + length, len(texts))
                entries = self._entries.get(keys[start:end], [])
                targets = [target for words, target in entries if words == texts[start:end]]
                targets = targets or [x for words, x in entries if not "".join(words).isupper()]
                if targets:
                    found.append(Term(range(start, end), list(dict.fromkeys(targets))))
                    start = end - 1
                    break
            start += 1
        return found

    def _key(self, words: Iterable[str]) -> tuple[str, ...]:
        return tuple(lower(composed(word), self._language).replace("’", "'") for word in words)
