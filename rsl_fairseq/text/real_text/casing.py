"""Giving a model capitals and Title Case in the case that it knows.

The model's own subwords are the truecaser: the usual form of a word takes the fewest of them.
"""

import unicodedata
from collections.abc import Callable
from functools import lru_cache

import regex

from rsl_fairseq.text.dictionary import UNK

_DOTLESS_I = ("tr", "az", "crh", "gag")
_CAPITALISED_NOUNS = ("de", "lb")
_RUN = regex.compile(r"(?<![\p{L}\p{M}\d])\p{LC}[\p{LC}\p{M}]*+(?![\p{L}\d])")
_CAPITAL, _OTHER_LETTER = regex.compile(r"\p{Lu}"), regex.compile(r"[\p{Ll}\p{Lo}--ß]", regex.V1)
# Title Case leaves short words small, such as "with". A longer one shows that it is not in use.
_LONG_SMALL_WORD = regex.compile(r"(?<!\S)\p{Ll}{5,}+(?!\p{Lu})")
_GREEK_ACCENT = regex.compile(r"(?<=\p{Greek}\u0308?)\u0301")


def is_in_capitals(text: str) -> bool:
    """Return whether text has two capitals or more, and hardly any other letter."""
    capitals = len(_CAPITAL.findall(text))
    return capitals >= 2 and capitals >= 4 * len(_OTHER_LETTER.findall(text))


def upper(text: str, language: str) -> str:
    """Return text in capitals, as its language writes them."""
    if language == "ka":  # Unicode has capitals for Georgian, but ordinary text does not.
        return text
    if language in _DOTLESS_I:
        text = text.replace("i", "İ")
    if language == "el":
        text = _GREEK_ACCENT.sub("", unicodedata.normalize("NFD", text))
        return unicodedata.normalize("NFC", text.upper())
    return text.upper()


def lower(text: str, language: str) -> str:
    """Return text in small letters, as its language writes them."""
    if language in _DOTLESS_I:
        text = text.replace("I", "ı")
    return text.replace("İ", "i").lower()


def capitalised(text: str, language: str) -> str:
    """Return text with its first letter as a capital."""
    return upper(text[:1], language) + text[1:] if language != "el" else text[:1].upper() + text[1:]


class Truecaser:
    """Puts sentences of one language into sentence case. `encode` gives a text's subword ids."""

    def __init__(self, language: str, encode: Callable[[str], list[int]]) -> None:
        self._language, self._encode = language, lru_cache(maxsize=50_000)(encode)

    def is_in_title_case(self, text: str) -> bool:
        """Return whether the capitals of `text` are those of a title, and not of names or nouns."""
        if _LONG_SMALL_WORD.search(text):
            return False
        words = _RUN.findall(text)[1:]
        with_capital = [word for word in words if word[0].isupper()]
        if 2 * len(with_capital) < max(len(words), 1):
            return False
        return 3 * sum(map(self._is_usually_small, with_capital)) >= len(words)

    def sentence_case(self, text: str, in_capitals: bool) -> str:
        """Return text with each word in its usual form. It has as many words as before."""
        first = _RUN.search(text)

        def recased(match: "regex.Match[str]") -> str:
            word = match[0]
            if not (word.isupper() or word.istitle() or is_in_capitals(word)):
                return word  # such as `iPhone`
            if word.isupper() and len(word) > 1 and not in_capitals:
                return word  # an acronym in a title
            is_first = first is not None and match.start() == first.start()
            starts = is_first and not regex.search(r"\w", text[: match.start()])
            return self._usual_form(word, starts)

        return _RUN.sub(recased, text)

    def _usual_form(self, word: str, starts_sentence: bool) -> str:
        language = self._language
        small = [lower(word, language)]
        if language == "de" and "SS" in word:
            small.append(small[0].replace("ss", "ß"))
        if language == "en" and word == "I":
            return word
        capital = [capitalised(form, language) for form in small]
        if starts_sentence:  # Small letters are then only for a model that knows no capitals.
            return min(
                [*capital, *small], key=lambda x: (self._cost(x)[0], x in small, self._cost(x))
            )
        usual = min([*small, *capital], key=self._cost)
        if language in _CAPITALISED_NOUNS and self._cost(usual)[1] > 1:
            usual = min([*capital, *small], key=self._cost)  # A rare word is likely a noun.
        elif self._cost(usual)[1] > 1 and self._cost(usual)[1] + 1 >= self._cost(small[0])[1]:
            usual = min(small, key=self._cost)  # One subword less is no sign of a name.
        # An acronym that the model knows.
        return word if self._cost(word) <= (0, 1) < self._cost(usual) else usual

    def _is_usually_small(self, word: str) -> bool:
        small = lower(word, self._language)
        if self._cost(small) != (0, 1) or word == "I":
            return False
        return self._cost(word) > (0, 1) or self._language not in _CAPITALISED_NOUNS

    def _cost(self, word: str) -> tuple[int, int]:
        """The numbers of unknown subwords and of all subwords."""
        ids = self._encode(word)[:-1]
        return ids.count(UNK), len(ids)
