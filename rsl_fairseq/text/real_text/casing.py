"""Giving a model capitals and Title Case in the case that it knows.

The model's own subwords are the truecaser: the usual form of a word takes the fewest of them.
"""

import unicodedata
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import groupby

import regex

from rsl_fairseq.text.dictionary import UNK

_DOTLESS_I = ("tr", "az", "crh", "gag")
_CAPITALISED_NOUNS = ("de", "lb")
_SHORTEST_EVERYDAY_WORD = 4  # letters. Many shorter words are acronyms too, as `WHO` is.
_RUN = regex.compile(r"(?<![\p{L}\p{M}\d])\p{LC}[\p{LC}\p{M}]*+(?![\p{L}\d])")
_CAPITAL, _OTHER_LETTER = regex.compile(r"\p{Lu}"), regex.compile(r"[\p{Ll}\p{Lo}--ß]+", regex.V1)
# Title Case leaves short words small, such as "with". A longer one shows that it is not in use.
_LONG_SMALL_WORD = regex.compile(r"(?<!\S)\p{Ll}{5,}+(?!\p{Lu})")
_GREEK_ACCENT = regex.compile(r"(?<=\p{Greek}\u0308?)\u0301")


def is_in_capitals(text: str) -> bool:
    """Return whether text has two capitals or more, and hardly any other letter."""
    capitals = len(_CAPITAL.findall(text))
    return capitals >= 2 and capitals >= 10 * sum(map(len, _OTHER_LETTER.findall(text)))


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
        small = list(filter(self._is_usually_small, with_capital))
        if (
            len(small) == 1
        ):  # That may be a name or a button, as in "Thanks, Bill" or "Tap Sign in".
            is_clear = with_capital == words and self._language not in _CAPITALISED_NOUNS
            if not (is_clear and self.is_rare(small[0])):
                return False
        return 3 * len(small) >= len(words)

    def capital_words(self, words: Sequence[str]) -> set[int]:
        """Return the numbers of the words that are in capitals for emphasis.

        A run of words in capitals is taken so if one of them is an everyday word, and no acronym.
        """
        found: set[int] = set()
        if not any(len(word) > 1 and word.isupper() for word in words):
            return found
        for in_capitals, run in groupby(range(len(words)), lambda at: words[at].isupper()):
            numbers = list(run)
            if in_capitals and any(self._is_everyday_word(words[at]) for at in numbers):
                found.update(numbers)
        return found

    def recased(self, word: str, starts_sentence: bool, keep_acronyms: bool) -> str:
        """Return a word in its usual form. One such as `iPhone` has that already."""

        def usual(match: "regex.Match[str]") -> str:
            part = match[0]
            if part.istitle() or (part.replace("ß", "").isupper() and not keep_acronyms):
                return self._usual_form(part, starts_sentence and match.start() == 0)
            return part

        return _RUN.sub(usual, word)

    def is_rare(self, word: str) -> bool:
        """Return whether the model has no subword for the whole of a word."""
        return self._cost(word) != (0, 1)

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

    def _is_everyday_word(self, word: str) -> bool:
        if len(word) < _SHORTEST_EVERYDAY_WORD or not word.isalpha() or self._cost(word) < (0, 3):
            return False
        return not self.is_rare(self._usual_form(word, starts_sentence=False))

    def _is_usually_small(self, word: str) -> bool:
        small = lower(word, self._language)
        if self.is_rare(small) or word == "I":
            return False
        return self.is_rare(word) or self._language not in _CAPITALISED_NOUNS

    def _cost(self, word: str) -> tuple[int, int]:
        """The numbers of unknown subwords and of all subwords."""
        ids = self._encode(word)[:-1]
        return ids.count(UNK), len(ids)
