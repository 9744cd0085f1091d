"""Text as a list of words and punctuation marks, in any script."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import regex

from rsl_fairseq.text.real_text.numbers import NUMBER

# In these scripts, which have no spaces, each character counts as a word.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
# A plus sign is a letter in Wixarika.
_LETTERS = rf"(?:(?![{UNSPACED}])[\p{{L}}\p{{M}}\u200c\u200d]|(?<=\p{{L}})\+)"
# A word has a bounded number of parts, so that a sentence has a bounded number of numbers.
_STEM = rf"(?:{NUMBER.pattern}|{_LETTERS}++){{1,6}}+"
# The first alternative is only a quick way through the commonest case.
WORD = regex.compile(rf"[A-Za-z]++(?=[ ,.])|{_STEM}(?:-{_STEM}){{0,5}}+|\S\p{{M}}*+")
_ALPHANUMERIC = regex.compile(r"[\p{L}\p{N}]")
_UNSPACED = regex.compile(rf"[{UNSPACED}\u3001-\u303f\uff01-\uff60]")
# Joiners, Mongolian's and Han's variation selectors, and the zero-width spaces that separate
# Khmer's words are part of the spelling.
_INVISIBLE = regex.compile(
    rf"(?![\s\u200c\u200d\u180b-\u180f\U000e0100-\U000e01ef]|(?<=[{UNSPACED}])\u200b(?=[{UNSPACED}]))"
    r"[\p{Default_Ignorable_Code_Point}\p{Cc}\p{Cs}]"
)
_SPACES = regex.compile(r"[\s\x1c-\x1f]+")


@dataclass(eq=False)
class Word:
    """A word or a punctuation mark. A value, such as a URL, is a word that nothing may change."""

    text: str
    after_space: bool
    is_value: bool = False
    is_term: bool = False  # of a glossary, in a translation
    # In a translation, the numbers of the source's words that it stands for.
    sources: list[int] = field(default_factory=list)

    @property
    def is_punctuation(self) -> bool:
        return not self.is_value and not _ALPHANUMERIC.search(self.text)

    @property
    def is_unspaced(self) -> bool:
        return not self.is_value and bool(_UNSPACED.match(self.text))


def visible(text: str) -> str:
    """Return text without invisible characters, and with single spaces for its white space."""
    if text.isascii() and text.isprintable() and "  " not in text:
        return text
    return _SPACES.sub(" ", _INVISIBLE.sub("", text))


def split_words(text: str) -> list[Word]:
    """Return the words of text whose only white space is single spaces."""
    return [Word(x[0], text[x.start() - 1 : x.start()] == " ") for x in WORD.finditer(text)]


def join_words(words: Iterable[Word]) -> str:
    """Return the text that the words spell."""
    return "".join(f" {x.text}" if x.after_space else x.text for x in words).lstrip(" ")
